"""Working through a stream of records on several threads, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from varclass.io.fasta import Record

BATCH_RECORDS = 192  # with fewer, threads hand the GIL over too often; more gain nothing
_LARGE_BLOCK_BYTES = 31 << 20
_BATCH_BYTES = 16_000_000
_MOST_DEFAULT_THREADS = 8  # beyond this, reading the input is the limit

Output = TypeVar("Output")
Label = TypeVar("Label")


def default_threads() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, _MOST_DEFAULT_THREADS)


def batches(records: Iterable[Record]) -> Iterator[list[Record]]:
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += len(record.sequence)
        if len(batch) == BATCH_RECORDS or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def map_batches(
    work: Callable[[list[Record]], Iterable[Output]], records: Iterable[Record], threads: int | None = None
) -> Iterator[Output]:
    threads = threads or default_threads()
    # Once it has freed one large block, glibc keeps such blocks, and each batch's arrays needn't be mapped afresh.
    np.empty(_LARGE_BLOCK_BYTES, np.uint8)
    with threadpool_limits(1, "blas"):
        if threads == 1:
            for batch in batches(records):
                yield from work(batch)
            return
        with ThreadPoolExecutor(threads) as pool:
            running: deque[Future[Iterable[Output]]] = deque()
            for batch in batches(records):
                running.append(pool.submit(work, batch))
                if len(running) > 2 * threads:
                    yield from running.popleft().result()
            while running:
                yield from running.popleft().result()


def map_labelled(
    work: Callable[[list[Record]], Iterable[Output]], pairs: Iterable[tuple[Record, Label]], threads: int | None = None
) -> Iterator[tuple[Output, Label]]:
    """As `map_batches`, with each record's label carried past the work."""
    labels: deque[Label] = deque()

    def records() -> Iterator[Record]:
        for record, label in pairs:
            labels.append(label)
            yield record

    return ((output, labels.popleft()) for output in map_batches(work, records(), threads))


def take_shard(items: Iterable[Output], number: int, shards: int) -> Iterator[Output]:
    """Shards take the items in turn, so none needs to know how many there are."""
    return islice(items, number - 1, None, shards)
