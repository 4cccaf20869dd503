"""Training a lineage model: finish the scheme, grow the network, then calibrate it on genomes held out."""

import copy
from collections.abc import Sequence
from dataclasses import asdict, replace

from varclass.core.trainer import Trainer
from varclass.errors import VarclassError
from varclass.genome.events import LabelledGenome
from varclass.lineage.model import KIND, LineageModel, network_of
from varclass.lineage.scheme.draft import Draft
from varclass.lineage.scheme.from_genomes import add_unknown_lineages, learn_from
from varclass.lineage.scheme.scheme import Scheme
from varclass.lineage.tokens import TokenSettings, VariantTokeniser
from varclass.lineage.train.audit import audit
from varclass.lineage.train.calibration import HeldOut, hold_out
from varclass.lineage.train.examples import Examples
from varclass.lineage.train.founders import allow_founders_faults, raise_rare_priors, undo_misleading_raises
from varclass.lineage.train.start import borrowing_trainer, find_lender, new_trainer
from varclass.lineage.train.task import LineageTask
from varclass.models.job import Job, fit
from varclass.models.model_file import ModelFile

_MOST_STEPS, _MOST_BORROWING_STEPS, _GENTLE_STEPS = 4000, 1200, 600
_GENTLE_RATE = 0.1  # of the usual, where simulated genomes alone must not undo what real ones taught


def train_lineages(
    draft: Draft,
    genomes: Sequence[LabelledGenome],
    job: Job,
    tokens: TokenSettings,
    start: ModelFile | None = None,
    label: str | None = None,
    from_scratch: bool = False,
) -> ModelFile:
    add_unknown_lineages(draft, genomes)
    if len(draft.facts) < 2:
        sources = ", ".join(map(str, job.inputs.values()))
        raise VarclassError(f"{sources}: names {'a single class' if draft.facts else 'no lineage'}; give at least two")
    training, held_out = hold_out(genomes)
    practice = copy.deepcopy(draft)
    own = learn_from(practice, training)
    scheme = practice.finish()
    if not len(scheme.haplotypes.keys):
        raise VarclassError("no change tells the lineages apart: check that the labels belong to these genomes")
    tokeniser = VariantTokeniser(scheme, tokens)
    inherited = start.document if start and start.document["real_genomes"] and not held_out else None
    lender = None if start or held_out or from_scratch else find_lender(job, tokens)
    job = _paced(job, is_gentle=bool(inherited), is_borrowing=bool(lender))

    def trainer() -> Trainer:
        if start:
            return Trainer.carry_on(network_of(start), job.settings, same_task=bool(inherited))
        return borrowing_trainer(tokeniser, job, lender) if lender else new_trainer(tokeniser, job)

    unseen = LineageTask(tokeniser, Examples(scheme, held_out, None))
    trained = fit(job, LineageTask(tokeniser, Examples(scheme, training, own)), unseen, trainer)
    checks = HeldOut(unseen, trained.network)
    temperature = inherited["temperature"] if inherited else checks.best_temperature()
    novel = inherited["scheme"]["qc"]["novel_changes"] if inherited else checks.novelty_limit()
    if held_out:
        # The heads weigh evidence and know no haplotype by name, so the finished scheme can learn from every genome.
        learn_from(draft, genomes)
        scheme = draft.finish()
    scheme = allow_founders_faults(replace(scheme, qc=replace(scheme.qc, novel_changes=novel)))
    snapshot = trained.snapshot()
    document = job.document(snapshot, scheme.hierarchy.names, start) | {
        "label": label,
        "dataset": draft.dataset or (start.document.get("dataset") if start else None),
        "network_from": lender.id if lender else None,
        "tokens": asdict(tokens),
        "temperature": temperature,
        "real_genomes": len(genomes) + (start.document["real_genomes"] if start else 0),
        "held_out": checks.report(temperature),
    }

    def file_with(scheme: Scheme) -> ModelFile:
        scheme_document, arrays = scheme.to_stored()
        return ModelFile(KIND, document | {"scheme": scheme_document}, snapshot.arrays | arrays)

    scheme = raise_rare_priors(scheme, draft.barcodes, lambda tried: LineageModel(file_with(tried)))
    model = file_with(undo_misleading_raises(LineageModel(file_with(scheme)), genomes))
    return replace(model, document=model.document | {"audit": audit(LineageModel(model), draft.barcodes, genomes)})


def _paced(job: Job, is_gentle: bool, is_borrowing: bool) -> Job:
    """Unless the user gave the steps, they are only a limit: training ends when the held-out loss stops falling."""
    settings = job.settings
    if is_gentle:
        rates = {name: getattr(settings, name) * _GENTLE_RATE for name in ("learning_rate", "prototype_rate")}
        settings = replace(settings, **rates)
    if not settings.steps:
        limit = _GENTLE_STEPS if is_gentle else _MOST_BORROWING_STEPS if is_borrowing else _MOST_STEPS
        settings = replace(settings, steps=limit, stop_early=True)
    return replace(job, settings=settings)
