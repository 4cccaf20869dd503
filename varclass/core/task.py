"""What the training loop needs to know of a task."""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np
from torch import Tensor

from varclass.core.network import Network, States, Tokens


class Batch(NamedTuple):
    tokens: Tokens
    targets: Any  # whatever the task's `score` needs: a tensor, an array, or a named tuple of those


class Score(NamedTuple):
    """Means over a batch."""

    loss: Tensor
    error: Tensor


class Baseline(NamedTuple):
    """What a model that has learnt nothing scores. Growth and pruning are measured against it."""

    loss: float
    error: float

    @classmethod
    def of_guessing(cls, classes: int) -> "Baseline":
        return cls(math.log(classes), 1 - 1 / classes)


class Task(Protocol):
    @property
    def baseline(self) -> Baseline: ...

    def batch(self, step: int, size: int, rng: np.random.Generator) -> Batch:
        """A batch on the CPU that depends on the arguments alone, so that threads may prepare several at once."""

    def score(self, network: Network, states: States, batch: Batch) -> Score: ...
