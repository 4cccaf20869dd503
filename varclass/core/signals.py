"""The two ways to tell that a layer needs another head, and what each head is worth: the task's, and the paper's."""

from typing import NamedTuple

import torch
from torch import Tensor

from varclass.core import residual
from varclass.core.heads import Head
from varclass.core.history import LayerRecord
from varclass.core.network import Network, States
from varclass.core.settings import GrowthSettings
from varclass.core.task import Batch, Task

_PAPER_PRUNE_THRESHOLD = 0.05  # φ_g / θ_w


class Observation(NamedTuple):
    """A network's pass over a batch that it hasn't yet learnt from."""

    network: Network
    task: Task
    batch: Batch
    states: States
    loss: float


class HeadGeometry(NamedTuple):
    residual: Tensor  # its layer's matrix, deflated by every other head
    direction: Tensor | None  # the u⁺ of its birth; a layer's first head has none
    start_energy: float  # its layer's Γ₀


class TaskSignal:
    """The residual counts only as far as the task is unsolved, and a head is worth the loss that it saves."""

    has_trials = True

    def __init__(self, settings: GrowthSettings) -> None:
        self.least_energy = settings.prune_threshold

    def covariance(self, tokens: Tensor) -> Tensor:
        centred = tokens - tokens.mean(0)  # otherwise the mean token holds nearly all the energy
        return centred.T @ centred / len(tokens)

    def directions(self, matrix: Tensor, generator: torch.Generator) -> Tensor:
        return residual.extreme_directions(matrix)

    def need(self, layer: LayerRecord, energy: float, relative_error: float) -> float:
        return layer.strength / energy * relative_error

    def head_energy(self, head: Head, geometry: HeadGeometry, seen: Observation) -> float:
        silenced = seen.network.silence(head, seen.batch.tokens, seen.states)
        return (float(seen.task.score(seen.network, silenced, seen.batch).loss) - seen.loss) / seen.task.baseline.loss


class PaperSignal:
    """Geometry alone, found by the paper's probes and measured against the layer's first energy Γ₀."""

    has_trials = False

    def __init__(self, settings: GrowthSettings) -> None:
        self.least_energy = _PAPER_PRUNE_THRESHOLD * settings.first_threshold

    def covariance(self, tokens: Tensor) -> Tensor:
        return tokens.T @ tokens / len(tokens)

    def directions(self, matrix: Tensor, generator: torch.Generator) -> Tensor:
        return residual.settle_probes(matrix, torch.linalg.qr(torch.randn(len(matrix), 2, generator=generator)).Q)

    def need(self, layer: LayerRecord, energy: float, relative_error: float) -> float:
        return layer.strength / layer.start_energy

    def head_energy(self, head: Head, geometry: HeadGeometry, seen: Observation) -> float:
        if geometry.direction is None:  # it was aimed at nothing, so it answers for the whole matrix
            return float(geometry.residual.norm()) / geometry.start_energy
        return abs(residual.rayleigh(geometry.residual, geometry.direction)) / geometry.start_energy
