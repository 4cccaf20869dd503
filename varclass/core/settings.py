"""What a network is and how it is trained. Free of torch, so that commands can name defaults cheaply."""

from dataclasses import dataclass, field
from typing import Literal

DeviceName = Literal["auto", "cpu", "cuda"]
GrowthSignal = Literal["task", "paper"]
PADDING_SCORE = -1e4
TEMPERATURE_RANGE = (0.05, 20.0)
CPU_BATCH_SIZE, GPU_BATCH_SIZE = 64, 512
_PAPER_THRESHOLD = 0.4  # θ_w / Γ₀


@dataclass(frozen=True)
class Architecture:
    """The parts of a network that training never changes. Heads and layers are grown."""

    vocabulary: int
    outputs: int
    features: int = 0
    width: int = 64
    head_dim: int = 8
    prototypes: int = 16
    embedding_scale: float = 0.1  # of the random start
    attention: Literal["learned", "uniform"] = "learned"
    mixer: Literal["ddcl", "mlp"] = "ddcl"


@dataclass(frozen=True)
class GrowthSettings:
    """When heads are born and pruned. Durations are in training steps."""

    signal: GrowthSignal = "task"
    fixed_heads: int | None = None
    prune: bool = True
    grow_rank: bool = False
    grow_depth: bool = False
    threshold: float = 0.04
    prune_threshold: float = 0.002
    warmup: int = 150
    check_interval: int = 25
    birth_interval: int = 75
    grace: int = 300
    patience: int = 50
    max_heads: int = 24
    max_layers: int = 3
    trial_steps: int = 150  # for which a change is tried beside the network without it
    least_gain: float = 0.01  # the share of the held-out loss that a head must save

    @property
    def first_threshold(self) -> float:
        return _PAPER_THRESHOLD if self.signal == "paper" else self.threshold


@dataclass(frozen=True)
class TrainingSettings:
    steps: int = 0  # 0 leaves the choice to the task, which knows the size of its data
    stop_early: bool = False  # whether to end before `steps`, once the held-out loss stops falling
    batch_size: int = 0  # 0 leaves the choice to the device
    learning_rate: float = 3e-3
    prototype_rate: float = 1e-2
    weight_decay: float = 0.01
    ddcl_weight: float = 0.01
    adversarial: float = 0.0  # the size of the worst-case nudge to the embeddings, relative to one token's
    seed: int = 0
    device: DeviceName = "auto"
    growth: GrowthSettings = field(default_factory=GrowthSettings)
