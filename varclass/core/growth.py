"""Births and prunings: the rules by which a task sets the network's size.

The residual says when a head may be needed, and where to aim it. `propose` then makes the change, the trainer tries it
against the network as it was, and `settle` takes the verdict. A head that has become idle is pruned without a trial.
"""

import copy
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from varclass.core import residual
from varclass.core.heads import Head, Layer
from varclass.core.history import NO_ERROR_YET, GrowthState, HeadRecord, LayerRecord, Phase
from varclass.core.network import Network, States
from varclass.core.settings import GrowthSettings
from varclass.core.signals import HeadGeometry, Observation, PaperSignal, TaskSignal

_COVARIANCE_MEMORY = 0.7
_RANK_FRACTION = 0.25
_SHIFT_JUMP = 0.5  # the rise in relative error that marks a new task
_LEAST_SHIFT = 0.1  # in plain error: where even an untrained model is seldom wrong, chance would make such a rise
_STALE_SHARE = 0.2  # of a head's energy before the shift
_DEPTH_ERROR = 0.25
_DEPTH_CONE = 0.9
_AFTER_A_LOST_TRIAL: dict[str, Phase] = {"prune": "widening", "birth": "deepening", "layer": "settled"}


class Shape(NamedTuple):
    """Growth's records of a network as it was, by which to undo a change."""

    layers: list[LayerRecord]
    tensors: dict[str, Tensor]


class Growth:
    """Watches a network during training and reshapes it in place."""

    def __init__(self, network: Network, settings: GrowthSettings, seed: int) -> None:
        self.network, self.settings, self.seed = network, settings, seed
        self.signal = TaskSignal(settings) if settings.signal == "task" else PaperSignal(settings)
        ids = iter(range(len(network.heads)))
        layers = [LayerRecord([HeadRecord(next(ids), born=0) for _ in layer]) for layer in network]
        self.state = GrowthState(layers, next_id=len(network.heads))
        # "covariance.LAYER" is C; "captured.HEAD" holds the u⁺ and u⁻ of that head's birth. They are small, and stay
        # on the CPU.
        self.tensors: dict[str, Tensor] = {}

    def snapshot(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return asdict(self.state), {name: tensor.numpy() for name, tensor in self.tensors.items()}

    def resume(self, state: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        self.state = GrowthState.from_json(state)
        self.tensors = {name: torch.tensor(array) for name, array in arrays.items()}

    def restart_clock(self, same_task: bool) -> None:
        """Carry a grown network into a new training, whose steps count from 0. A new task sizes it afresh."""
        state = self.state
        state.last_change, state.best_error, state.task_start = 0, NO_ERROR_YET, 0
        if not same_task:
            state.wasted_births, state.phase = 0, "shrinking" if self.signal.has_trials else "widening"
        for layer in state.layers:
            for head in layer.heads:
                head.born, head.checks, head.low_since = 0, 0, None
        self._log(0, "continued")

    @property
    def threshold(self) -> float:
        return self.state.threshold(self.settings)

    @property
    def stopped_by(self) -> str:
        return self.state.stopped_by(self.settings)

    @torch.no_grad()
    def measure(self, step: int, seen: Observation, relative_error: float) -> None:
        """Update each layer's signal and each head's energy."""
        for index in range(len(self.state.layers)):
            self._measure_layer(step, index, seen.states, relative_error)
        if self._is_active(step):
            self._watch_for_shift(step, relative_error, seen.task.baseline.error)
            self._measure_heads(step, seen)

    @torch.no_grad()
    def prune_idle_head(self, step: int, states: States) -> bool:
        """Remove the weakest head that has been weak for long. One at a time: two heads may cover for each other."""
        idle = [
            (index, record)
            for index, record in self._removable()
            if record.low_since is not None and step - record.low_since >= self.settings.patience
        ]
        if not idle:
            return False
        index, record = min(idle, key=lambda pair: pair[1].energy)
        self._remove_head(step, index, record, states)
        if record.born > self.state.task_start:
            if not self.signal.has_trials:
                self.state.wasted_births += 1
            elif self.state.phase == "widening":
                self.state.phase = "deepening"  # that birth didn't pay after all
        return True

    def next_change(self, step: int, relative_error: float) -> str | None:
        """The change that is due: "prune", "birth", "layer" or none."""
        state, settings = self.state, self.settings
        if not self._is_active(step) or step < state.last_change:
            return None
        if state.phase == "shrinking":
            if self._removable():
                return "prune"
            state.phase = "widening"
        if step - state.last_change < settings.birth_interval or len(self.network.heads) >= settings.max_heads:
            return None
        if state.phase == "widening" and max(layer.signal for layer in state.layers) > self.threshold:
            return "birth"
        return "layer" if state.phase != "settled" and self._needs_depth(step, relative_error) else None

    @torch.no_grad()
    def propose(self, change: str, step: int, states: States) -> Shape:
        """Make a change. Returns what `settle` needs to undo it."""
        before = Shape(copy.deepcopy(self.state.layers), dict(self.tensors))
        if change == "prune":
            self._remove_head(step, *min(self._removable(), key=lambda pair: pair[1].energy), states)
        elif change == "birth":
            self._add_head(step, int(np.argmax([layer.signal for layer in self.state.layers])))
        else:
            self._add_layer(step)
        return before

    def settle(self, step: int, change: str, undo: tuple[Network, Shape] | None, **evidence: float) -> None:
        """Record a trial's verdict and, if the change lost, go back to the network without it."""
        state = self.state
        head = next(event["head"] for event in reversed(state.events) if event["event"] == change)
        if undo:
            self.network, (state.layers, self.tensors) = undo
            state.phase = _AFTER_A_LOST_TRIAL[change]
        elif change == "layer":
            state.phase = "widening"
        self._log(step, "undone" if undo else "kept", head=head, **evidence)

    def _is_active(self, step: int) -> bool:
        return step >= self.settings.warmup and not self.settings.fixed_heads

    def _removable(self) -> list[tuple[int, HeadRecord]]:
        """Each head that isn't its layer's last, with that layer's index."""
        layers = enumerate(self.state.layers if self.settings.prune else ())
        return [(index, record) for index, layer in layers if len(layer.heads) > 1 for record in layer.heads]

    def _generator(self, *purpose: int) -> torch.Generator:
        return torch.Generator().manual_seed(int(np.random.SeedSequence([self.seed, *purpose]).generate_state(1)[0]))

    def _layer(self, index: int) -> Layer:
        return list(self.network)[index]

    def _matrix(self, index: int) -> Tensor:
        antisymmetric = torch.stack([head.antisymmetric() for head in self._layer(index)]).mean(0)
        return residual.directional_matrix(self.tensors[f"covariance.{index}"], antisymmetric.cpu())

    def _deflated(self, index: int, sparing: HeadRecord | None = None) -> Tensor:
        matrix = self._matrix(index)
        names = [f"captured.{head.id}" for head in self.state.layers[index].heads if head is not sparing]
        captured = [self.tensors[name] for name in names if name in self.tensors]
        return residual.deflate(matrix, torch.cat(captured, dim=1)) if captured else matrix

    def _directions(self, step: int, index: int) -> Tensor:
        """u⁺ and u⁻ of what the layer's heads have left uncaptured: (d, 2)."""
        return self.signal.directions(self._deflated(index), self._generator(step, index))

    def _measure_layer(self, step: int, index: int, states: States, relative_error: float) -> None:
        record, inputs, name = self.state.layers[index], states.layers[index].inputs, f"covariance.{index}"
        covariance = self.signal.covariance(inputs[states.mask]).cpu()
        self.tensors[name] = covariance.lerp(self.tensors.get(name, covariance), _COVARIANCE_MEMORY)
        matrix = self._matrix(index)
        energy = max(float(matrix.norm()), 1e-30)
        record.start_energy = record.start_energy or energy
        record.strength = residual.rayleigh(self._deflated(index), self._directions(step, index)[:, 0])
        record.signal = self.signal.need(record, energy, relative_error)
        record.cone = residual.cone_index(inputs, states.mask)
        if self.state.predicted_heads is None and step >= self.settings.warmup:
            self.state.complexity, self.state.predicted_heads = residual.predict_head_count(matrix, self.threshold)

    def _watch_for_shift(self, step: int, relative_error: float, baseline_error: float) -> None:
        state = self.state
        if relative_error > state.best_error + max(_SHIFT_JUMP, _LEAST_SHIFT / baseline_error):
            # Each head must earn its place again, on the new task alone.
            state.best_error, state.task_start, state.wasted_births = relative_error, step, 0
            state.last_change, state.phase = step + self.settings.patience, "widening"
            for layer in state.layers:
                for head in layer.heads:
                    head.checks, head.to_regain = 0, _STALE_SHARE * head.energy
            self._log(step, "shift")
        state.best_error = min(state.best_error, relative_error)

    def _measure_heads(self, step: int, seen: Observation) -> None:
        """Γ_h, and since when it has been low."""
        for index, layer in enumerate(self.state.layers):
            for head, record in zip(self._layer(index), layer.heads, strict=True):
                captured = self.tensors.get(f"captured.{record.id}")
                direction = None if captured is None else captured[:, 0]
                geometry = HeadGeometry(self._deflated(index, sparing=record), direction, layer.start_energy)
                record.observe(self.signal.head_energy(head, geometry, seen))
                is_young = step - record.born < self.settings.grace
                if is_young or record.ceiling >= max(self.signal.least_energy, record.to_regain):
                    record.low_since, record.to_regain = None, 0.0
                elif record.low_since is None:
                    record.low_since = step

    def _remove_head(self, step: int, index: int, record: HeadRecord, states: States) -> None:
        layer, position = self._layer(index), self.state.layers[index].heads.index(record)
        head = list(layer)[position]
        del layer.heads[position], self.state.layers[index].heads[position]
        self.tensors.pop(f"captured.{record.id}", None)
        # A survivor takes over the head's mean output, so only its variation is lost.
        mean_state = states.layers[index].centroids[position][states.mask].mean(0)
        next(iter(layer)).offset.add_(head.offset + mean_state @ head.readout)
        self.state.last_change = max(self.state.last_change, step)
        self._log(step, "prune", layer=index, head=record.id, energy=record.energy)

    def _add_head(self, step: int, index: int) -> None:
        layer, rank = self.state.layers[index], self.network.architecture.head_dim
        if self.settings.grow_rank:
            rank = min(max(residual.spectral_rank(self._deflated(index), _RANK_FRACTION), 2), rank)
        # λ is taken relative to ‖A‖, or the scale of the weights would set how sharply a newborn attends.
        directions, strength = self._directions(step, index), layer.strength / float(self._matrix(index).norm())
        head, record = self._new_head(step, index, rank)
        major, minor = directions.to(self.network.device).T
        head.aim(major, minor, max(strength, 0))
        self.tensors[f"captured.{record.id}"] = directions.contiguous()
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
