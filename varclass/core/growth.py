"""Births and prunings: the rules by which a task sets the network's size."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from varclass.core import residual
from varclass.core.heads import Head, Layer
from varclass.core.network import Network, States
from varclass.core.settings import GrowthSettings
from varclass.core.task import Batch, Task

_COVARIANCE_MEMORY = 0.7
_ENERGY_MEMORY = 0.85
_PAPER_THRESHOLD = 0.4  # θ_w / Γ₀
_PAPER_PRUNE_THRESHOLD = 0.05  # φ_g / θ_w
_RANK_FRACTION = 0.25
_SHIFT_JUMP = 0.5  # the rise in relative error that marks a new task
_STALE_SHARE = 0.2  # of a head's energy before the shift
_NO_ERROR_YET = 1e9
_DEPTH_ERROR = 0.25
_DEPTH_CONE = 0.9


@dataclass
class HeadRecord:
    id: int
    born: int
    energy: float = 0.0  # a running mean over batches
    variance: float = 0.0
    checks: int = 0
    low_since: int | None = None
    to_regain: float = 0.0  # after a shift: the energy below which it is stale

    def observe(self, energy: float) -> None:
        self.checks += 1
        weight, surprise = max(1 - _ENERGY_MEMORY, 1 / self.checks), energy - self.energy
        self.energy += weight * surprise
        self.variance = (1 - weight) * (self.variance + weight * surprise**2)

    @property
    def ceiling(self) -> float:
        """Two standard errors above the energy: a head isn't pruned for a few unlucky batches."""
        return self.energy + 2 * (self.variance * (1 - _ENERGY_MEMORY) / (1 + _ENERGY_MEMORY)) ** 0.5


@dataclass
class LayerRecord:
    heads: list[HeadRecord]
    start_energy: float = 0.0  # Γ₀
    strength: float = 0.0  # λ_max of the residual
    signal: float = 0.0
    cone: float = 0.0


@dataclass
class GrowthState:
    """Everything that growth remembers, other than tensors."""

    layers: list[LayerRecord]
    next_id: int
    events: list[dict[str, Any]] = field(default_factory=list)
    last_change: int = 0
    best_error: float = _NO_ERROR_YET
    task_start: int = 0  # the step at which the current task began
    wasted_births: int = 0  # heads born for the current task and pruned again
    complexity: float | None = None  # κ_T
    predicted_heads: float | None = None


class Growth:
    """Watches a network during training and reshapes it in place."""

    def __init__(self, network: Network, settings: GrowthSettings, seed: int) -> None:
        self.network, self.settings, self.seed = network, settings, seed
        ids = iter(range(len(network.heads)))
        layers = [LayerRecord([HeadRecord(next(ids), born=0) for _ in layer]) for layer in network]
        self.state = GrowthState(layers, next_id=len(network.heads))
        # "covariance.LAYER" is C; "captured.HEAD" holds the u⁺ and u⁻ of that head's birth.
        self.tensors: dict[str, Tensor] = {}

    def snapshot(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return asdict(self.state), {name: tensor.cpu().numpy() for name, tensor in self.tensors.items()}

    def resume(self, state: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        layers = [
            LayerRecord(**{**layer, "heads": [HeadRecord(**head) for head in layer["heads"]]})
            for layer in state["layers"]
        ]
        self.state = GrowthState(**{**state, "layers": layers, "events": list(state["events"])})
        self.tensors = {name: torch.tensor(array, device=self.network.device) for name, array in arrays.items()}

    def restart_clock(self, same_task: bool) -> None:
        """Carry a grown network into a new training, whose steps count from 0. Only a new task resets θ_w."""
        state = self.state
        state.last_change, state.best_error, state.task_start = 0, _NO_ERROR_YET, 0
        state.wasted_births = state.wasted_births if same_task else 0
        for layer in self.state.layers:
            for head in layer.heads:
                head.born, head.checks, head.low_since = 0, 0, None
        self._log(0, "continued")

    @property
    def threshold(self) -> float:
        """θ_w. It doubles with each head that was born in vain, so adding and removing cannot cycle."""
        start = _PAPER_THRESHOLD if self.settings.signal == "paper" else self.settings.threshold
        return start * 2**self.state.wasted_births

    @property
    def stopped_by(self) -> str:
        if self.settings.fixed_heads:
            return "fixed"
        measured = self.state.predicted_heads is not None
        return "criterion" if measured and all(one.signal <= self.threshold for one in self.state.layers) else "limit"

    @torch.no_grad()
    def check(self, step: int, task: Task, batch: Batch, states: States, error: float) -> bool:
        """Measure the network on a batch, and reshape it if that is due. Returns whether it changed."""
        settings, relative_error = self.settings, error / task.baseline.error
        probes = [self._measure_layer(step, index, states, relative_error) for index in range(len(states.layers))]
        if step < settings.warmup or settings.fixed_heads:
            return False
        self._watch_for_shift(step, relative_error)
        self._measure_heads(step, task, batch, states)
        if settings.prune and self._prune_one(step, states):
            return True
        if step - self.state.last_change < settings.birth_interval or len(self.network.heads) >= settings.max_heads:
            return False
        index, neediest = max(enumerate(self.state.layers), key=lambda pair: pair[1].signal)
        if neediest.signal > self.threshold:
            self._add_head(step, index, probes[index])
            return True
        if self._needs_depth(step, relative_error):
            self._add_layer(step)
            return True
        return False

    def _generator(self, *purpose: int) -> torch.Generator:
        return torch.Generator().manual_seed(int(np.random.SeedSequence([self.seed, *purpose]).generate_state(1)[0]))

    def _layer(self, index: int) -> Layer:
        return list(self.network)[index]

    def _matrix(self, index: int) -> Tensor:
        antisymmetric = torch.stack([head.antisymmetric() for head in self._layer(index)]).mean(0)
        return residual.directional_matrix(self.tensors[f"covariance.{index}"], antisymmetric)

    def _deflated(self, index: int, sparing: HeadRecord | None = None) -> Tensor:
        matrix = self._matrix(index)
        names = [f"captured.{head.id}" for head in self.state.layers[index].heads if head is not sparing]
        captured = [self.tensors[name] for name in names if name in self.tensors]
        return residual.deflate(matrix, torch.cat(captured, dim=1)) if captured else matrix

    def _measure_layer(self, step: int, index: int, states: States, relative_error: float) -> Tensor:
        """Update the layer's covariance and growth signal, and return its settled probes."""
        record, by_task = self.state.layers[index], self.settings.signal == "task"
        inputs = states.layers[index].inputs.float()
        tokens = inputs[states.mask]
        if by_task:
            tokens = tokens - tokens.mean(0)  # otherwise the mean token holds nearly all the energy
        covariance, name = tokens.T @ tokens / len(tokens), f"covariance.{index}"
        self.tensors[name] = covariance.lerp(self.tensors.get(name, covariance), _COVARIANCE_MEMORY)
        matrix, deflated = self._matrix(index), self._deflated(index)
        start = torch.linalg.qr(torch.randn(len(matrix), 2, generator=self._generator(step, index))).Q
        probes = residual.settle_probes(deflated, start.to(matrix.device))
        energy = max(float(matrix.norm()), 1e-30)
        record.start_energy = record.start_energy or energy
        record.strength = residual.rayleigh(deflated, probes[:, 0])
        record.signal = record.strength * (relative_error / energy if by_task else 1 / record.start_energy)
        record.cone = residual.cone_index(inputs, states.mask)
        if self.state.predicted_heads is None and step >= self.settings.warmup:
            self.state.complexity, self.state.predicted_heads = residual.predict_head_count(matrix, self.threshold)
        return probes

    def _watch_for_shift(self, step: int, relative_error: float) -> None:
        state = self.state
        if relative_error > state.best_error + _SHIFT_JUMP:
            # Each head must earn its place again, on the new task alone.
            state.best_error, state.task_start, state.wasted_births = relative_error, step, 0
            state.last_change = step + self.settings.patience
            for layer in state.layers:
                for head in layer.heads:
                    head.checks, head.to_regain = 0, _STALE_SHARE * head.energy
            self._log(step, "shift")
        state.best_error = min(state.best_error, relative_error)

    def _measure_heads(self, step: int, task: Task, batch: Batch, states: States) -> None:
        """Γ_h: the loss that a head saves or, in the paper's form, the residual along its own direction."""
        loss = task.score(self.network, states, batch).loss
        by_task = self.settings.signal == "task"
        floor = self.settings.prune_threshold if by_task else _PAPER_PRUNE_THRESHOLD * _PAPER_THRESHOLD
        for index, layer in enumerate(self.state.layers):
            for head, record in zip(self._layer(index), layer.heads, strict=True):
                if by_task:
                    without = task.score(self.network, self.network(batch.tokens, silenced=head), batch).loss
                    energy = float(without - loss) / task.baseline.loss
                else:
                    energy = self._paper_energy(index, record) / layer.start_energy
                record.observe(energy)
                if record.ceiling >= max(floor, record.to_regain) or step - record.born < self.settings.grace:
                    record.low_since, record.to_regain = None, 0.0
                elif record.low_since is None:
                    record.low_since = step

    def _paper_energy(self, index: int, record: HeadRecord) -> float:
        matrix, captured = self._deflated(index, sparing=record), self.tensors.get(f"captured.{record.id}")
        # A layer's first head was aimed at nothing, so it answers for the whole matrix.
        return float(matrix.norm()) if captured is None else abs(residual.rayleigh(matrix, captured[:, 0]))

    def _prune_one(self, step: int, states: States) -> bool:
        """Remove the weakest head that has been weak for long. One at a time: two heads may cover for each other."""
        stale = [
            (record.energy, index, position)
            for index, layer in enumerate(self.state.layers)
            for position, record in enumerate(layer.heads)
            if len(layer.heads) > 1
            and record.low_since is not None
            and step - record.low_since >= self.settings.patience
        ]
        if not stale:
            return False
        _, index, position = min(stale)
        layer = self._layer(index)
        head, record = list(layer)[position], self.state.layers[index].heads.pop(position)
        del layer.heads[position]
        self.tensors.pop(f"captured.{record.id}", None)
        # A survivor takes over the head's mean output, so only its variation is lost.
        mean_state = states.layers[index].centroids[position][states.mask].mean(0)
        next(iter(layer)).offset.add_(head.offset + mean_state @ head.readout)
        self.state.wasted_births += record.born > self.state.task_start
        self.state.last_change = max(self.state.last_change, step)
        self._log(step, "prune", layer=index, head=record.id, energy=record.energy)
        return True

    def _add_head(self, step: int, index: int, probes: Tensor) -> None:
        layer, rank = self.state.layers[index], self.network.architecture.head_dim
        if self.settings.grow_rank:
            rank = min(max(residual.spectral_rank(self._deflated(index), _RANK_FRACTION), 2), rank)
        head, record = self._new_head(step, index, rank)
        # λ is taken relative to ‖A‖, or the scale of the weights would set how sharply a newborn attends.
        head.aim(probes[:, 0], probes[:, 1], layer.strength / float(self._matrix(index).norm()))
        self.tensors[f"captured.{record.id}"] = probes.contiguous()
        self._log(step, "birth", layer=index, head=record.id, rank=rank, signal=layer.signal, strength=layer.strength)

    def _needs_depth(self, step: int, relative_error: float) -> bool:
        """Width has long stopped helping, much error is left, and the top layer's tokens are still distinct."""
        settings = self.settings
        return (
            settings.grow_depth
            and len(self.state.layers) < settings.max_layers
            and step - self.state.last_change >= settings.grace
            and relative_error > _DEPTH_ERROR
            and self.state.layers[-1].cone < _DEPTH_CONE
        )

    def _add_layer(self, step: int) -> None:
        cone, index = self.state.layers[-1].cone, len(self.state.layers)
        self.network.add_layer()
        self.state.layers.append(LayerRecord([]))
        _, record = self._new_head(step, index, self.network.architecture.head_dim)
        self._log(step, "layer", layer=index, head=record.id, cone=cone)

    def _new_head(self, step: int, index: int, rank: int) -> tuple[Head, HeadRecord]:
        head = Head(self.network.architecture, rank, self.state.next_id, self._generator(step)).to(self.network.device)
        record = HeadRecord(self.state.next_id, born=step)
        self._layer(index).heads.append(head)
        self.state.layers[index].heads.append(record)
        self.state.next_id += 1
        self.state.last_change = step
        return head, record

    def _log(self, step: int, event: str, **details: Any) -> None:
        self.state.events.append({"step": step, "event": event, **details, "heads": len(self.network.heads)})
