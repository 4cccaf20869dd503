"""Each experiment: one training, and what was measured on it."""

import time
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from held_out_tips import LABELS
from tuning import damaged_copies, tuning_split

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
from varclass.genome.events import Genomes, LabelledGenome
from varclass.genome.lineages import PangoNames
from varclass.io.fasta import Record
from varclass.io.metadata import Entry
from varclass.io.pango import read_aliases
from varclass.lineage.model import scheme_of
from varclass.lineage.scheme.building import SchemeFiles, start_draft
from varclass.lineage.scheme.from_genomes import learn_from
from varclass.lineage.simulate.damage import Damage
from varclass.lineage.simulate.runs import simulate_run
from varclass.lineage.tokens import TokenSettings, VariantTokeniser
from varclass.lineage.train.calibration import hold_out
from varclass.lineage.train.examples import Examples
from varclass.lineage.train.start import new_trainer
from varclass.lineage.train.task import LineageTask, untrained_outputs
from varclass.lineage.train.voting import cast_votes
from varclass.models.job import Job, snapshot_of
from varclass.models.store import open_model
from varclass.parallel import map_labelled

LADDER_STEPS, LINEAGE_STEPS, TREE_STEPS, TEXT_STEPS = 1000, 1500, 1200, 600
SHIFT_STEP, EPOCH_STEPS = 900, 300
VIRUSES = ("flu-h3n2-ha", "rsv-a")
VARIANTS = {"B.1.617.2": "Delta"} | {
    name: name for name in ("BA.1", "BA.2.75", "BA.5", "XBB", "BA.2.86", "XFG", "NB.1.8.1")
}
SIMULATED = ("B.1.1.7", "B.1.351", "P.1", "B.1.617.2")
DAMAGE: tuple[Damage, ...] = ("none", "backfill", "contamination", "dropout")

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
    started = time.process_time()
    model = train_text(texts, labels, "train.tsv", job)
    seconds = time.process_time() - started
    classifier = TextClassifier(model, "cpu")
    right = [call == label for (_, call, _), label in zip(classifier.predict(test_texts), test_labels, strict=True)]
    targets = np.array([model.document["labels"].index(label) for label in test_labels])
    sample, network = (
        DenseTask(list(map(classifier.tokenise, test_texts)), targets),
        Network.restore(snapshot_of(model)),
    )
    lost = probes.directional_loss(network, sample.batch(0, 256, np.random.default_rng(0)))
    return probes.held_out_losses(network, sample) | {
        "core": model.document["core"],
        "accuracy": float(np.mean(right)),
        "seconds": seconds,
        "directional_loss": lost,
    }


@cache
def _lineage_tasks(shared: Path, work: Path) -> tuple[LineageTask, LineageTask, list[LabelledGenome]]:
    """As `varclass train` makes them: the task, and the one that judges its heads. Then genomes that neither has."""
    draft, genomes, tuning = tuning_split(shared, work)
    training, held_out = hold_out(genomes)
    own = learn_from(draft, training)
    tokeniser = VariantTokeniser(scheme := draft.finish(), TokenSettings())
    tasks = (LineageTask(tokeniser, Examples(scheme, *given)) for given in ((training, own), (held_out, None)))
    return next(tasks), next(tasks), tuning


def lineages(shared: Path, work: Path, job: Job | None) -> Measured:
    """Without a job, the untrained model."""
    task, held_out, tuning = _lineage_tasks(shared, work)
    measured: Measured = {}
    if job:
        trainer = new_trainer(task.tokeniser, job)
        trainer.run(task, held_out)
        measured = {"core": trainer.snapshot().description} | probes.held_out_losses(trainer.network, held_out)
    for kind in DAMAGE:
        events, parts = damaged_copies(tuning, kind, task.scheme.reference), []
        for start in range(0, len(tuning), 100):
            truths = task.examples.held_out_truths(tuning[start : start + 100])
            batch = task.batch_of(Genomes.of(events[start : start + 100]), truths)
            outputs = cast_votes(trainer.network, batch.tokens) if job else untrained_outputs(batch)
            parts.append(task.measure(batch.targets, outputs))
        measured[kind] = float(np.mean(parts, axis=(0, 2))[0])
    return measured


@cache
def _tree_task(shared: Path, virus: str) -> LineageTask:
    files = SchemeFiles(shared / "data" / "other-viruses" / f"{virus}.zip")
    scheme = start_draft(files, LABELS[virus], None, None, with_genomes=False)[0].finish()
    return LineageTask(VariantTokeniser(scheme, TokenSettings()), Examples(scheme, [], None))


def from_tree(shared: Path, virus: str, job: Job) -> Measured:
    """From one untrained head, so that the count owes nothing to the bundled model's."""
    task = _tree_task(shared, virus)
    trainer = new_trainer(task.tokeniser, job)
    trainer.run(task)
    return {"core": trainer.snapshot().description} | probes.held_out_losses(trainer.network, task)


def _kmer_run(training: list[tuple[Record, Entry]], test: list[tuple[Record, Entry]], job: Job) -> Measured:
    model = train_kmers(training, None, "variants", job, None)
    calls = [(entry.label, result.lineage) for result, entry in map_labelled(KmerClassifier(model, "cpu", 0), test, 1)]
    totals, right = Counter(label for label, _ in calls), Counter(label for label, call in calls if label == call)
    recall = {label: [right[label], total] for label, total in totals.items()}
    return {"core": model.document["core"], "accuracy": right.total() / totals.total(), "recall": recall}


def simulated_variants(job: Job) -> Measured:
    scheme = scheme_of(open_model(None))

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
