"""Models with the dense readout, for text and for plain k-mers: all that they share beyond their tokenisers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from varclass.core import dense
from varclass.core.device import choose_device
from varclass.core.network import Network
from varclass.core.settings import Architecture, DeviceName
from varclass.core.trainer import Trainer, new_network
from varclass.errors import VarclassError
from varclass.models.job import Job, fit, snapshot_of
from varclass.models.model_file import ModelFile


@dataclass(frozen=True)
class Examples:
    source: str  # the file that holds the labels
    labels: Sequence[str]
    vocabulary: Sequence[str]
    encode: Callable[[Sequence[str]], list[np.ndarray]]  # each example's ids, where vocabulary[i] has id i + 1
    token_dropout: float
    passes: int  # over the examples, unless the job sets its steps


def train_dense(kind: str, examples: Examples, job: Job, start: ModelFile | None, **document: Any) -> ModelFile:
    if len(set(examples.labels)) < 2:
        raise VarclassError(f"{examples.source}: every example has the same label; give at least two classes")
    if start and start.kind != kind:
        raise VarclassError(f"--from {start.id}: is a {start.kind} model; name a {kind} model, or leave --from out")
    known = start.document if start else {"labels": [], "vocabulary": []}
    labels = _extended(known["labels"], sorted(set(examples.labels)))
    vocabulary = _extended(known["vocabulary"], examples.vocabulary)
    number = {label: index for index, label in enumerate(labels)}
    targets = np.array([number[label] for label in examples.labels])
    task = dense.DenseTask(examples.encode(vocabulary), targets, examples.token_dropout)
    job = job.with_default_steps(min(max(examples.passes * len(targets) // job.settings.batch_size, 600), 20_000))

    def trainer() -> Trainer:
        if start is None:
            architecture = replace(Architecture(len(vocabulary) + 1, len(labels)), **job.architecture)
            return Trainer(new_network(architecture, job.settings), job.settings)
        snapshot = snapshot_of(start)
        network = dense.enlarged(Network.restore(snapshot), len(vocabulary) + 1, len(labels), job.settings.seed)
        return Trainer.carry_on(snapshot, job.settings, network)

    snapshot = fit(job, task, trainer).snapshot()
    document |= job.document(snapshot, labels, start) | {"vocabulary": vocabulary}
    return ModelFile(kind, document, snapshot.arrays)


def _extended(known: Sequence[str], more: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([*known, *more]))


class DenseClassifier:
    def __init__(self, model: ModelFile, device: DeviceName) -> None:
        self.labels: list[str] = model.document["labels"]
        self.network = Network.restore(snapshot_of(model)).to(choose_device(device))

    def classify(self, sequences: Sequence[np.ndarray]) -> list[tuple[str, float]]:
        """Each sequence's likeliest label, and its probability."""
        return [(self.labels[row.argmax()], float(row.max())) for row in dense.probabilities(self.network, sequences)]
