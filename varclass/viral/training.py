"""Training a lineage model: finish the scheme, grow the network, then calibrate it on genomes held out."""

import copy
import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from varclass.core.network import Network
from varclass.core.settings import Architecture
from varclass.core.task import Batch
from varclass.core.training import Trainer, new_network
from varclass.errors import VarclassError
from varclass.fitting import Job, fit, snapshot_of
from varclass.genome.events import LabelledGenome
from varclass.io.model_file import ModelFile
from varclass.viral.draft import Draft
from varclass.viral.labelled import add_unknown_lineages, learn_from
from varclass.viral.model import KIND
from varclass.viral.readout import START_OUTPUTS
from varclass.viral.residue import Residue
from varclass.viral.task import LineageTask, untrained_outputs
from varclass.viral.tokens import FEATURES, TokenSettings, VariantTokeniser
from varclass.viral.voting import cast_votes, total_outputs

_HELD_OUT_SHARE, _HELD_OUT_RANGE = 0.06, (100, 2000)
_STEPS_RANGE = (1500, 4000)
_CARRY_ON_STEPS = 600
_GENTLE_RATE = 0.1  # of the usual, where simulated genomes alone must not undo what real ones taught
_CALIBRATION_BATCHES, _CALIBRATION_BATCH = 48, 128
_TEMPERATURES = np.geomspace(0.7, 2.0, 13)
_NOVEL_QUANTILE = 0.995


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
    training, held_out = _hold_out(genomes, job.settings.seed)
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
    checks = _HeldOut(LineageTask(tokeniser, held_out, None), trained.network, job.settings.seed)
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


def _hold_out(genomes: Sequence[LabelledGenome], seed: int) -> tuple[list[LabelledGenome], list[LabelledGenome]]:
    """Too few genomes to calibrate on are all trained on, and simulated ones calibrate."""
    fewest, most = _HELD_OUT_RANGE
    size = min(int(_HELD_OUT_SHARE * len(genomes)), most)
    chosen = set(np.random.default_rng(seed).permutation(len(genomes))[: size if size >= fewest else 0].tolist())
    kept = [one for index, one in enumerate(genomes) if index not in chosen]
    return kept, [genomes[index] for index in sorted(chosen)]


class _HeldOut:
    """Damaged genomes that shaped neither the haplotypes, nor the priors, nor the weights."""

    def __init__(self, task: LineageTask, network: Network, seed: int) -> None:
        self._task, self._network, self._seed = task, network, seed

    def _batch(self, index: int) -> Batch:
        return self._task.batch(0, _CALIBRATION_BATCH, np.random.default_rng([self._seed, index, 1]))

    def best_temperature(self) -> float:
        losses = np.zeros(len(_TEMPERATURES))
        for batch in map(self._batch, range(_CALIBRATION_BATCHES)):
            outputs = cast_votes(self._network, batch.tokens)
            losses += [self._task.measure(batch.targets, outputs, one)[0].sum() for one in _TEMPERATURES]
        return round(float(_TEMPERATURES[losses.argmin()]), 4)

    def novelty_limit(self) -> float:
        """More private changes than nearly any ordinary genome has, and enough for the dataset's QC to warn."""
        counts = [
            Residue(observed, nearest, self._task.scheme).changes
            for observed, nearest in self._task.undamaged(_HELD_OUT_RANGE[1], np.random.default_rng([self._seed, 0, 2]))
        ]
        usual = np.quantile(np.concatenate(counts), _NOVEL_QUANTILE)
        return math.floor(max(usual, self._task.scheme.qc.private_warning)) + 1

    @torch.no_grad()
    def report(self, temperature: float) -> dict[str, Any]:
        """Log loss and top-1 error: untrained, trained, and with each head silenced."""
        network, rows = self._network, []
        for batch in map(self._batch, range(_CALIBRATION_BATCHES // 2)):
            tokens = batch.tokens.to(network.device)
            outputs = [total_outputs(network, network(tokens, head)).cpu().numpy() for head in (None, *network.heads)]
            measures = [self._task.measure(batch.targets, one, temperature) for one in outputs]
            rows.append([self._task.measure(batch.targets, untrained_outputs(batch)), *measures])
        untrained, trained, *without = (
            {"log_loss": round(loss, 4), "error": round(error, 4)}
            for loss, error in np.mean(rows, axis=(0, 3)).tolist()
        )
        return {
            "real_genomes": len(self._task.genomes),
            "untrained": untrained,
            "trained": trained,
            "without_head": without,
        }
