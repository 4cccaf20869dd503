"""Held-out loss: the evidence on which a head is kept, and on which training ends."""

from typing import NamedTuple

import numpy as np
import torch

from varclass.core.device import move
from varclass.core.network import Network
from varclass.core.task import Batch, Task

_BATCHES, _BATCH_SIZE = 32, 64
_STANDARD_ERRORS = 2


class Verdict(NamedTuple):
    gain: float  # the held-out loss that the larger of two networks saves
    noise: float  # the gain that it must beat

    @property
    def larger_pays(self) -> bool:
        return self.gain > self.noise

    @property
    def is_near_miss(self) -> bool:
        return self.noise / 2 < self.gain <= self.noise


class Evidence:
    """The same held-out batches for every network and seed, so that differences between them are paired."""

    def __init__(self, held_out: Task, device: torch.device) -> None:
        self._task, self._device = held_out, device
        self._batches: list[Batch] = []

    def forget(self) -> None:
        """The task has changed, so new batches are due."""
        self._batches.clear()

    @torch.no_grad()
    def losses(self, network: Network, step: int) -> np.ndarray:
        """One for each batch."""
        if not self._batches:
            # No training batch has a seed of three numbers.
            generators = (np.random.default_rng([0, index, 3]) for index in range(_BATCHES))
            self._batches = [move(self._task.batch(step, _BATCH_SIZE, rng), self._device) for rng in generators]
        losses = [self._task.score(network, network.quick(batch.tokens)[0], batch).loss for batch in self._batches]
        return torch.stack(losses).double().cpu().numpy()

    def compare(self, smaller: Network, larger: Network, step: int, least_gain: float) -> Verdict:
        """Two trainings of one size also differ by luck, so the gain must reach `least_gain` of the loss as well."""
        without = self.losses(smaller, step)
        gains = without - self.losses(larger, step)
        standard_error = gains.std(ddof=1) / len(gains) ** 0.5
        return Verdict(float(gains.mean()), float(max(_STANDARD_ERRORS * standard_error, least_gain * without.mean())))
