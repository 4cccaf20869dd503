"""Synthetic tasks: find the one class token among noise."""

import numpy as np
import torch

from varclass.core.dense import DenseTask
from varclass.core.network import Tokens
from varclass.core.settings import Architecture
from varclass.core.task import Baseline, Batch

NOISE_TOKENS, LENGTH = 200, 16


class FindTheToken(DenseTask):
    """From `shift_step` on, other tokens name the classes, and the old ones are noise."""

    def __init__(self, classes: int, shift_step: int | None = None) -> None:
        self.classes, self.shift_step = classes, shift_step
        self.baseline = Baseline.of_guessing(classes)
        self.architecture = Architecture(NOISE_TOKENS + classes, classes)

    def batch(self, step: int, size: int, rng: np.random.Generator) -> Batch:
        ids = rng.integers(self.classes, self.classes + NOISE_TOKENS, (size, LENGTH))
        labels = rng.integers(self.classes, size=size)
        ids[np.arange(size), rng.integers(LENGTH, size=size)] = labels
        if self.shift_step is not None and step >= self.shift_step:
            ids = (ids + self.classes) % self.architecture.vocabulary
        tokens = Tokens(torch.from_numpy(ids)[..., None], torch.ones(size, LENGTH, dtype=torch.bool))
        return Batch(tokens, torch.from_numpy(labels))
