"""A training's batches, made ahead on threads where a GPU would otherwise wait for them."""

import os
from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import numpy as np
import torch

from varclass.core.device import is_gpu, move, pinned
from varclass.core.task import Batch, Task

_MOST_THREADS = 16


def feed(task: Task, size: int, seed: int, first_step: int, device: torch.device) -> Generator[Batch]:
    """Each step has a generator of its own, so neither threads nor a resumption change the batches."""

    def make(step: int) -> Batch:
        return pinned(task.batch(step, size, np.random.default_rng([seed, step])), device)

    steps = count(first_step)
    if not is_gpu(device):
        yield from map(make, steps)
        return
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = min(max(allowed - 1, 1), _MOST_THREADS)  # one core drives the GPU
    with ThreadPoolExecutor(threads) as pool:
        ahead = deque(pool.submit(make, step) for step in islice(steps, threads + 1))
        for step in steps:
            ahead.append(pool.submit(make, step))
            yield move(ahead.popleft().result(), device)
