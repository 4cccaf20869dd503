"""What growth remembers, and why it stopped. Free of torch, so that a model can be described without it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from varclass.core.settings import GrowthSettings

NO_ERROR_YET = 1e9
_ENERGY_MEMORY = 0.85

# What is tried next. A change that loses its trial moves growth on to the next phase.
Phase = Literal["shrinking", "widening", "deepening", "settled"]

STOPPING_CAUSES = {
    "criterion": "the residual fell under the first threshold, or one more head didn't lower the held-out loss",
    "fixed": "the number of heads was given",
    "limit": "it reached the most heads allowed",
    "steps": "training ended while it was still growing",
    "raised_threshold": "prunings had raised the threshold above the residual",
}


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
    best_error: float = NO_ERROR_YET
    task_start: int = 0  # the step at which the current task began
    wasted_births: int = 0  # without trials: heads born for the current task and pruned again
    complexity: float | None = None  # κ_T
    predicted_heads: float | None = None
    phase: Phase = "widening"

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "GrowthState":
        layers = [
            LayerRecord(**{**layer, "heads": [HeadRecord(**head) for head in layer["heads"]]})
            for layer in stored["layers"]
        ]
        return cls(**{**stored, "layers": layers, "events": list(stored["events"])})

    def threshold(self, settings: GrowthSettings) -> float:
        """θ_w. Where no trial judges a birth, it doubles with each one in vain, so adding and removing cannot cycle."""
        return settings.first_threshold * 2**self.wasted_births

    def stopped_by(self, settings: GrowthSettings) -> str:
        """One of `STOPPING_CAUSES`."""
        if settings.fixed_heads:
            return "fixed"
        if self.predicted_heads is None or self.phase == "shrinking":
            return "steps"
        signal = max(layer.signal for layer in self.layers)
        if self.phase != "widening" or signal <= settings.first_threshold:
            return "criterion"
        if sum(len(layer.heads) for layer in self.layers) >= settings.max_heads:
            return "limit"
        return "raised_threshold" if signal <= self.threshold(settings) else "steps"


def stopping_cause(core: dict[str, Any]) -> str:
    """From a model's history. The word that it stores may be `criterion` where only a raised threshold was met."""
    return GrowthState.from_json(core["growth"]).stopped_by(GrowthSettings(**core["settings"]["growth"]))
