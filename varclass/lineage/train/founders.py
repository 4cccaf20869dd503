"""A lineage's own definition must be called as that lineage, and pass its QC."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from varclass.defaults import MIN_CONFIDENCE
from varclass.genome.changes import events_of
from varclass.genome.events import Genomes, LabelledGenome
from varclass.genome.lineages import UNASSIGNED
from varclass.genome.proteins import Translator
from varclass.genome.qc import QcRules
from varclass.io.results import Result
from varclass.lineage.classifier import LineageClassifier
from varclass.lineage.model import LineageModel
from varclass.lineage.scheme.from_genomes import MIN_RECURRENCE
from varclass.lineage.scheme.scheme import Scheme

_RAISE, _MOST_RAISES = 2.5, 5
_MOST_FACTOR = _RAISE**_MOST_RAISES  # any more, and the lineage takes its relatives' genomes where its sites are unread
# One raise lowers its neighbours a little, so each leaves room to spare, and all are tried a second time.
_CONFIDENCE, _ROUNDS = MIN_CONFIDENCE + 0.07, 2


class _Definition(NamedTuple):
    lineage: str
    haplotype: int
    genome: np.ndarray
    may_be_flagged: bool  # as a barcode may, for its lack of deletions

    def is_met_by(self, result: Result) -> bool:
        return result.lineage == self.lineage and (self.may_be_flagged or not result.findings)


def founder_genomes(scheme: Scheme) -> dict[str, np.ndarray]:
    """Of the lineages that can be called."""
    return {
        name: events_of(scheme.tree.keys[scheme.tokens_of(facts.founder)])
        for number, (name, facts) in enumerate(zip(scheme.hierarchy.names, scheme.facts, strict=True))
        if scheme.haplotypes.lineages[facts.founder] == number and name != UNASSIGNED
    }


def barcode_genomes(scheme: Scheme, barcodes: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """From each one's keys. A name that was withdrawn or left out has none."""
    current = (name for name, facts in zip(scheme.hierarchy.names, scheme.facts, strict=True) if not facts.replaced_by)
    return {name: events_of(barcodes[name]) for name in current if name in barcodes}


def allow_founders_faults(scheme: Scheme) -> Scheme:
    """A frame shift or an early stop that a whole lineage has is no fault of a genome's."""
    proteins = Translator(scheme.reference)(Genomes.of(list(founder_genomes(scheme).values())))
    shifts = QcRules.with_places(scheme.qc.known_frame_shifts, proteins.frame_shifts)
    stops = QcRules.with_places(scheme.qc.known_stops, proteins.stops)
    return replace(scheme, qc=replace(scheme.qc, known_frame_shifts=shifts, known_stops=stops))


def raise_rare_priors(
    scheme: Scheme, barcodes: Mapping[str, np.ndarray], model_with: Callable[[Scheme], LineageModel]
) -> Scheme:
    """A rare lineage that one recurring change defines can lose to its common parent, on the prior alone.

    The labels of any tool would name the child, so its prior is raised until it wins. Where no raise helps, the
    prior stays as it was, and the audit lists the lineage.
    """
    facts = dict(zip(scheme.hierarchy.names, scheme.facts, strict=True))
    founders, coded = founder_genomes(scheme).items(), barcode_genomes(scheme, barcodes).items()
    every = [_Definition(name, facts[name].founder, genome, may_be_flagged=False) for name, genome in founders]
    every += [_Definition(name, facts[name].barcode, genome, may_be_flagged=True) for name, genome in coded]
    for _ in range(_ROUNDS):
        scheme = replace(scheme, prior_factors=_needed_factors(scheme, every, model_with))
    return scheme


def _needed_factors(
    scheme: Scheme, failing: Sequence[_Definition], model_with: Callable[[Scheme], LineageModel]
) -> np.ndarray:
    needed, tried = scheme.prior_factors.copy(), scheme.prior_factors.copy()
    for _ in range(_MOST_RAISES + 1):
        classifier = LineageClassifier(model_with(replace(scheme, prior_factors=tried)), _CONFIDENCE, {})
        outcomes = list(zip(failing, classifier.classify_events([one.genome for one in failing]), strict=True))
        mended = [one.haplotype for one, result in outcomes if one.is_met_by(result)]
        needed[mended] = tried[mended]
        if not (failing := [one for one, result in outcomes if not one.is_met_by(result)]):
            break
        raised = [one.haplotype for one in failing]
        tried[raised] = np.minimum(tried[raised] * _RAISE, _MOST_FACTOR)
    return needed


def undo_misleading_raises(model: LineageModel, genomes: Sequence[LabelledGenome]) -> Scheme:
    """Labelled genomes have the last word: a lineage loses its raise if most of those called so are of another."""
    scheme, balance = model.scheme, Counter[str]()
    results = LineageClassifier(model, MIN_CONFIDENCE, {}).classify_events([genome.events for genome in genomes])
    for genome, result in zip(genomes, results, strict=True):
        if then := scheme.hierarchy.name_as_of(result.lineage, genome.label, genome.as_of, scheme.designated):
            balance[result.lineage] += 1 if scheme.hierarchy.descends(genome.label, [then]) else -1
    misleads = np.array([balance[name] <= -MIN_RECURRENCE for name in scheme.hierarchy.names])
    factors = np.where(misleads[scheme.haplotypes.lineages], np.float32(1), scheme.prior_factors)
    return replace(scheme, prior_factors=factors)
