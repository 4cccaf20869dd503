"""A training as users run it, for any task: with progress, a checkpoint beside the output, and provenance."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from varclass import __version__
from varclass.core.settings import TrainingSettings
from varclass.core.snapshot import Snapshot
from varclass.errors import VarclassError
from varclass.io.files import checksum
from varclass.models.model_file import CHECKPOINT, ModelFile, read_model, write_model

if TYPE_CHECKING:
    from varclass.core.task import Task
    from varclass.core.trainer import Trainer


_DELETE_IT = "delete this checkpoint, and the same command will train afresh"


def _silent(_: Any) -> None:
    pass


@dataclass(frozen=True)
class Job:
    """One training: its settings, the files it reads, and where it reports."""

    settings: TrainingSettings
    name: str = "model"
    inputs: Mapping[str, Path] = field(default_factory=dict)  # by the option that named each
    options: Mapping[str, Any] = field(default_factory=dict)  # other choices that shape the model, as JSON values
    checkpoint: Path | None = None
    on_check: Callable[[dict[str, Any]], None] = _silent
    on_message: Callable[[str], None] = _silent
    architecture: Mapping[str, Any] = field(default_factory=dict)  # fields of `Architecture` to override

    def with_default_steps(self, steps: int) -> "Job":
        return replace(self, settings=replace(self.settings, steps=self.settings.steps or steps))

    def document(self, snapshot: Snapshot, labels: Sequence[str], start: ModelFile | None) -> dict[str, Any]:
        """The part of a model's document that every kind has."""
        provenance = self.provenance() | {"from": start.id if start else None}
        return {"name": self.name, "labels": list(labels), "core": snapshot.description, "provenance": provenance}

    def provenance(self) -> dict[str, Any]:
        """Files are named without their folders: a model is passed around, and paths are private."""
        inputs = {
            role: {"file": path.name, "sha256": checksum(path) if path.is_file() or path.is_dir() else None}
            for role, path in self.inputs.items()
        }
        return {"varclass": __version__, "trained": str(date.today()), "inputs": inputs, "options": dict(self.options)}


def fit(job: Job, task: "Task", held_out: "Task", start: Callable[[], "Trainer"]) -> "Trainer":
    """Train from the job's checkpoint if it left one, and otherwise from `start()`."""
    path = job.checkpoint
    if path is None:
        trainer = start()
        trainer.run(task, held_out, job.on_check)
        return trainer
    # A training may resume on another day or device, but not with other data or settings.
    identity = [job.provenance() | {"trained": ""}, asdict(job.settings) | {"device": ""}]
    fingerprint = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    saved = read_model(path, _DELETE_IT) if path.exists() else None
    if saved and saved.document.get("fingerprint") == fingerprint:
        trainer = _resume(path, saved, job.settings)
        job.on_message(f"Resuming from {path} at step {trainer.step}, with {len(trainer.network.heads)} heads")
    else:
        if saved:
            job.on_message(f"{path} is from other data or settings: starting afresh")
        trainer = start()

    def save(snapshot: Snapshot) -> None:
        document = {"name": job.name, "fingerprint": fingerprint, "core": snapshot.description}
        write_model(path, ModelFile(CHECKPOINT, document, snapshot.arrays))

    trainer.run(task, held_out, job.on_check, save)
    return trainer


def _resume(path: Path, saved: ModelFile, settings: TrainingSettings) -> "Trainer":
    """A digest shows only that the file is as it was written, and not that training can go on from it."""
    from varclass.core.trainer import Trainer
    from varclass.models.checkpoint import check_resumed

    try:
        trainer = Trainer.resume(snapshot_of(saved), settings)
        check_resumed(trainer, snapshot_of(saved))
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        raise VarclassError(f"{path}: is damaged, as its contents are malformed; {_DELETE_IT}") from None
    return trainer


def snapshot_of(model: ModelFile) -> Snapshot:
    return Snapshot(model.document["core"], model.arrays)
