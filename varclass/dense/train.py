"""Training with the dense readout: all that text and plain k-mers share beyond their tokenisers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from varclass.core import dense
from varclass.core.network import Network
from varclass.core.settings import CPU_BATCH_SIZE, Architecture
from varclass.core.trainer import Trainer, new_network
from varclass.errors import VarclassError
from varclass.models.job import Job, fit, snapshot_of
from varclass.models.model_file import ModelFile

_HELD_OUT_SHARE, _HELD_OUT_RANGE = 0.04, (50, 1000)
_STEPS_RANGE = (600, 20_000)


@dataclass(frozen=True)
class Examples:
    source: str  # the file that holds the labels
    labels: Sequence[str]
    vocabulary: Sequence[str]
    encode: Callable[[Sequence[str]], list[np.ndarray]]  # each example's ids, where vocabulary[i] has id i + 1
    token_dropout: float
    passes: int  # over the examples, unless the job sets its steps
    count_strength: float = 0.0  # how far the embeddings start from the ids' counts in each class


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
    task, held_out = _split(examples.encode(vocabulary), targets, examples.token_dropout)
    steps = examples.passes * len(targets) // (job.settings.batch_size or CPU_BATCH_SIZE)
    job = job.with_default_steps(int(np.clip(steps, *_STEPS_RANGE)))

    def trainer() -> Trainer:
        if start is None:
            architecture = replace(Architecture(len(vocabulary) + 1, len(labels)), **job.architecture)
            network = new_network(architecture, job.settings)
            if examples.count_strength:
                dense.start_from_counts(network, task, examples.count_strength)
            return Trainer(network, job.settings)
        snapshot = snapshot_of(start)
        network = dense.enlarged(Network.restore(snapshot), len(vocabulary) + 1, len(labels), job.settings.seed)
        return Trainer.carry_on(snapshot, job.settings, network)

    snapshot = fit(job, task, held_out, trainer).snapshot()
    document |= job.document(snapshot, labels, start) | {"vocabulary": vocabulary}
    return ModelFile(kind, document, snapshot.arrays)


def _split(sequences: list[np.ndarray], targets: np.ndarray, dropout: float) -> tuple[dense.DenseTask, dense.DenseTask]:
    """The task, and the examples held out to judge its heads: the same for every seed. A few are all trained on."""
    fewest, most = _HELD_OUT_RANGE
    size = min(int(_HELD_OUT_SHARE * len(targets)), most)
    order = np.random.default_rng(0).permutation(len(targets))
    # A class keeps at least its first example to learn from.
    spare = np.delete(order, np.unique(targets[order], return_index=True)[1])
    held = spare[:size]
    kept = np.setdiff1d(order, held)
    if len(held) < fewest:
        held = kept = np.sort(order)
    return (
        dense.DenseTask([sequences[index] for index in kept], targets[kept], dropout),
        dense.DenseTask([sequences[index] for index in held], targets[held]),
    )


def _extended(known: Sequence[str], more: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([*known, *more]))
