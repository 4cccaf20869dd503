"""Training a lineage model: finish the scheme, grow the network, then calibrate it on genomes held out."""

import copy
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
import torch

from varclass.core.settings import Architecture
from varclass.core.trainer import Trainer, new_network
from varclass.errors import VarclassError
from varclass.genome.events import LabelledGenome
from varclass.lineage.model import KIND
from varclass.lineage.readout import START_OUTPUTS
from varclass.lineage.scheme.draft import Draft
from varclass.lineage.scheme.from_genomes import add_unknown_lineages, learn_from
from varclass.lineage.tokens import FEATURES, TokenSettings, VariantTokeniser
from varclass.lineage.train.calibration import HeldOut, hold_out
from varclass.lineage.train.task import LineageTask
from varclass.models.job import Job, fit, snapshot_of
from varclass.models.model_file import ModelFile

_STEPS_RANGE = (1500, 4000)
_CARRY_ON_STEPS = 600
_GENTLE_RATE = 0.1  # of the usual, where simulated genomes alone must not undo what real ones taught


def train_lineages(
    draft: Draft,
    genomes: Sequence[LabelledGenome],
    job: Job,
    tokens: TokenSettings,
    start: ModelFile | None = None,
    label: str | None = None,
) -> ModelFile:
    add_unknown_lineages(draft, genomes)
    if len(draft.facts) < 2:
        sources = ", ".join(map(str, job.inputs.values()))
        raise VarclassError(f"{sources}: names {'a single class' if draft.facts else 'no lineage'}; give at least two")
    training, held_out = hold_out(genomes, job.settings.seed)
    practice = copy.deepcopy(draft)
    own = learn_from(practice, training)
    scheme = practice.finish()
    if not len(scheme.haplotypes.keys):
        raise VarclassError("no change tells the lineages apart: check that the labels belong to these genomes")
    tokeniser = VariantTokeniser(scheme, tokens)
    inherited = start.document if start and start.document["real_genomes"] and not held_out else None
    if inherited:
        rates = {name: getattr(job.settings, name) * _GENTLE_RATE for name in ("learning_rate", "prototype_rate")}
        job = replace(job, settings=replace(job.settings, **rates)).with_default_steps(_CARRY_ON_STEPS)
    job = job.with_default_steps(int(np.clip(len(training) // 3, *_STEPS_RANGE)))

    def trainer() -> Trainer:
        if start is None:
            return new_trainer(tokeniser, job)
        return Trainer.carry_on(snapshot_of(start), job.settings, same_task=bool(inherited))

    trained = fit(job, LineageTask(tokeniser, training, own), trainer)
    checks = HeldOut(LineageTask(tokeniser, held_out, None), trained.network, job.settings.seed)
    temperature = inherited["temperature"] if inherited else checks.best_temperature()
    novel = inherited["scheme"]["qc"]["novel_changes"] if inherited else checks.novelty_limit()
    if held_out:
        # The heads weigh evidence and know no haplotype by name, so the finished scheme can learn from every genome.
        learn_from(draft, genomes)
        scheme = draft.finish()
    scheme_document, arrays = replace(scheme, qc=replace(scheme.qc, novel_changes=novel)).to_stored()
    snapshot = trained.snapshot()
    document = job.document(snapshot, scheme.hierarchy.names, start) | {
        "scheme": scheme_document,
        "label": label,
        "tokens": asdict(tokens),
        "temperature": temperature,
        "real_genomes": len(genomes) + (start.document["real_genomes"] if start else 0),
        "held_out": checks.report(temperature),
    }
    return ModelFile(KIND, document, snapshot.arrays | arrays)


def new_trainer(tokeniser: VariantTokeniser, job: Job) -> Trainer:
    """Untrained, the heads give every change the same vote."""
    architecture = replace(Architecture(tokeniser.vocabulary, len(START_OUTPUTS), FEATURES), **job.architecture)
    network = new_network(architecture, job.settings)
    for head in network.heads:
        head.offset.data[:] = torch.tensor(START_OUTPUTS) / len(network.heads)
    return Trainer(network, job.settings)
