"""Each experiment: one training, and what was measured on it."""

import pickle
import time
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from shared_data import draft_and_genomes

from sizing import probes
from sizing.sst2_split import split_by_sentence
from sizing.synthetic import FindTheToken
from varclass.core.dense import DenseTask
from varclass.core.network import Network
from varclass.core.settings import GrowthSettings, TrainingSettings
from varclass.core.trainer import Trainer, new_network
from varclass.data.labelled import open_labelled
from varclass.dense.kmers import KmerClassifier, train_kmers
from varclass.dense.text import TextClassifier, read_labelled_texts, train_text
from varclass.genome.lineages import PangoNames
from varclass.io.fasta import Record
from varclass.io.metadata import Entry
from varclass.io.pango import read_aliases
from varclass.lineage.scheme.from_genomes import learn_from
from varclass.lineage.simulate.damage import Damage, damaged
from varclass.lineage.simulate.runs import simulate_run
from varclass.lineage.tokens import TokenSettings, VariantTokeniser
from varclass.lineage.train.start import new_trainer
from varclass.lineage.train.task import LineageTask, untrained_outputs
from varclass.lineage.train.voting import cast_votes
from varclass.models.job import Job, snapshot_of
from varclass.parallel import map_labelled

LADDER_STEPS, LINEAGE_STEPS, TEXT_STEPS = 800, 1200, 700
SHIFT_STEP, EPOCH_STEPS = 800, 300
VARIANTS = {"B.1.617.2": "Delta"} | {
    name: name for name in ("BA.1", "BA.2.75", "BA.5", "XBB", "BA.2.86", "XFG", "NB.1.8.1")
}
SIMULATED = ("B.1.1.7", "B.1.351", "P.1", "B.1.617.2")
DAMAGE: dict[Damage, float] = {"none": 0, "backfill": 0.12, "contamination": 0.12, "dropout": 0.4}
HELD_OUT = 3000

Measured = dict[str, Any]


def job_for(seed: int, steps: int, growth: dict[str, Any], architecture: dict[str, Any]) -> Job:
    return Job(
        TrainingSettings(steps, seed=seed, device="cpu", growth=GrowthSettings(**growth)), architecture=architecture
    )


def ladder(classes: int, job: Job, shift: bool = False) -> Measured:
    task = FindTheToken(classes, SHIFT_STEP if shift else None)
    architecture = replace(task.architecture, **job.architecture)
    trainer = Trainer(new_network(architecture, job.settings), job.settings)
    trainer.run(task)
    batch = task.batch(job.settings.steps, 2000, np.random.default_rng(99))
    error = task.score(trainer.network, trainer.network(batch.tokens), batch).error
    return {"core": trainer.snapshot().description, "accuracy": 1 - float(error)}


def ntk(job: Job) -> Measured:
    task = FindTheToken(512)
    trainer = Trainer(new_network(task.architecture, job.settings), job.settings)
    trainer.run(task)
    return {"percentile": probes.ntk_percentile(trainer.network, task, task.batch(0, 512, np.random.default_rng(99)))}


@cache
def _sst2(shared: Path, on_dev: bool) -> tuple[list[str], list[str], list[str], list[str]]:
    texts, labels = read_labelled_texts(shared / "data" / "sst2" / "train.tsv")
    if on_dev:
        return texts, labels, *read_labelled_texts(shared / "data" / "sst2" / "dev.tsv")
    train, held = split_by_sentence(texts)
    return [texts[i] for i in train], [labels[i] for i in train], [texts[i] for i in held], [labels[i] for i in held]


def sst2(shared: Path, job: Job, on_dev: bool) -> Measured:
    texts, labels, test_texts, test_labels = _sst2(shared, on_dev)
    started = time.perf_counter()
    model = train_text(texts, labels, "train.tsv", job)
    seconds = time.perf_counter() - started
    classifier = TextClassifier(model, "cpu")
    right = [call == label for (_, call, _), label in zip(classifier.predict(test_texts), test_labels, strict=True)]
    sample = DenseTask([classifier.tokenise(text) for text in test_texts], np.zeros(len(test_texts)))
    lost = probes.directional_loss(Network.restore(snapshot_of(model)), sample.batch(0, 256, np.random.default_rng(0)))
    return {
        "core": model.document["core"],
        "accuracy": float(np.mean(right)),
        "seconds": seconds,
        "directional_loss": lost,
    }


@cache
def _lineage_data(shared: Path, work: Path) -> Any:
    """A scheme that has learnt from most of train/, and the rest of train/ to measure on."""
    path = work / "lineages.pickle"
    if not path.exists():
        draft, genomes = draft_and_genomes(shared)
        shuffled = [genomes[index] for index in np.random.default_rng(0).permutation(len(genomes))]
        held, training = shuffled[:HELD_OUT], shuffled[HELD_OUT:]
        own = learn_from(draft, training)
        path.write_bytes(pickle.dumps((draft.finish(), training, own, held)))
    scheme, training, own, held = pickle.loads(path.read_bytes())
    task = LineageTask(VariantTokeniser(scheme, TokenSettings()), training, own)
    return task, held


def lineages(shared: Path, work: Path, job: Job | None) -> Measured:
    """Without a job, the untrained model."""
    task, held = _lineage_data(shared, work)
    measured: Measured = {}
    if job:
        trainer = new_trainer(task.tokeniser, job)
        trainer.run(task)
        measured["core"] = trainer.snapshot().description
    for kind, share in DAMAGE.items():
        rng, parts = np.random.default_rng(1), []
        for start in range(0, len(held), 100):
            genomes = held[start : start + 100]
            events = [
                damaged(one.events, kind, share, genomes[i - 1].events, task.scheme.reference, rng)
                for i, one in enumerate(genomes)
            ]
            batch = task.batch_of(events, genomes)
            outputs = cast_votes(trainer.network, batch.tokens) if job else untrained_outputs(batch)
            parts.append(task.measure(batch.targets, outputs))
        measured[kind] = float(np.mean(parts, axis=(0, 2))[0])
    return measured


def _kmer_run(training: list[tuple[Record, Entry]], test: list[tuple[Record, Entry]], job: Job) -> Measured:
    model = train_kmers(training, None, "variants", job, None)
    calls = [(entry.label, result.lineage) for result, entry in map_labelled(KmerClassifier(model, "cpu", 0), test, 1)]
    totals, right = Counter(label for label, _ in calls), Counter(label for label, call in calls if label == call)
    recall = {label: [right[label], total] for label, total in totals.items()}
    return {"core": model.document["core"], "accuracy": right.total() / totals.total(), "recall": recall}


def simulated_variants(shared: Path, work: Path, job: Job) -> Measured:
    scheme = _lineage_data(shared, work)[0].scheme

    def run(count: int, seed: int) -> list[tuple[Record, Entry]]:
        genomes = simulate_run(scheme, count, SIMULATED, "dropout", 0.1, 30, seed)
        return [(record, Entry(record.name, "", truth.lineage, "", "")) for record, truth in genomes]

    return _kmer_run(run(1000, job.settings.seed), run(2000, 99), job)


@cache
def _variants(shared: Path, part: str) -> list[tuple[Record, Entry]]:
    data = shared / "data" / "sars-cov-2"
    names = PangoNames(read_aliases(data / "pango" / "alias_key.json"))
    pairs = []
    for record, entry in open_labelled([data / part / "sequences.fasta.xz"], [data / part / "metadata.tsv"], None):
        if root := next((name for name in (entry.label, *names.ancestors(entry.label)) if name in VARIANTS), None):
            pairs.append((record, entry._replace(label=VARIANTS[root])))
    return pairs


def real_variants(shared: Path, job: Job) -> Measured:
    return _kmer_run(_variants(shared, "train"), _variants(shared, "validation"), job)
