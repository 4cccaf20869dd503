"""The faults in a checkpoint that resuming lets through, and that would stop the training some steps later."""

from dataclasses import fields
from typing import Any, Literal, get_args, get_origin

from varclass.core.snapshot import Snapshot
from varclass.core.trainer import Trainer


def check_resumed(trainer: Trainer, checkpoint: Snapshot) -> None:
    """Raises ValueError unless the step, the trace, growth and the optimiser all suit the network."""
    network, state = trainer.network, trainer.growth.state
    records: list[Any] = [
        trainer.schedule,
        state,
        *state.layers,
        *(head for layer in state.layers for head in layer.heads),
    ]
    sound = (
        type(trainer.step) is int
        and 0 <= trainer.step <= trainer.schedule.last_step <= trainer.settings.steps
        and all(isinstance(row, dict) for row in (*trainer.trace, *state.events))
        and [len(layer.heads) for layer in state.layers] == list(map(len, network.describe()["ranks"]))
        and all(_is_a(getattr(record, one.name), one.type) for record in records for one in fields(record))
        and all(len(array) == network.architecture.width for array in checkpoint.part("growth.").values())
        and _moments_fit(trainer, checkpoint)
    )
    if not sound:
        raise ValueError("the checkpoint's parts don't agree")


def _is_a(value: object, kind: Any) -> bool:
    if get_origin(kind) is Literal:
        return value in get_args(kind)
    return isinstance(value, list if get_origin(kind) is list else kind) or (kind is float and type(value) is int)


def _moments_fit(trainer: Trainer, checkpoint: Snapshot) -> bool:
    """The fused optimiser checks no shapes, and would write out of bounds."""
    for name, parameter in trainer.network.named_parameters():
        shapes = {key: array.shape for key, array in checkpoint.part(f"optimiser.{name}.").items()}
        if shapes and shapes != {"step": ()} | dict.fromkeys(("exp_avg", "exp_avg_sq", "average"), parameter.shape):
            return False
    return True
