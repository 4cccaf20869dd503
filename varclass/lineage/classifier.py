"""From records to results: align, score, call, check and describe."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from varclass.genome.align.aligner import MIN_BASES, Aligner, Alignment, Outcome
from varclass.genome.changes import key_names
from varclass.genome.events import AMBIGUOUS, DELETION, INSERTION, MISSING, SUBSTITUTION, Genomes
from varclass.genome.lineages import UNASSIGNED
from varclass.genome.notation import describe
from varclass.genome.proteins import Translator
from varclass.genome.qc import Finding, Measures
from varclass.io.fasta import Record
from varclass.io.results import Result
from varclass.lineage.calls import NO_CALL, Caller
from varclass.lineage.flags.flagger import Flagged, Flagger
from varclass.lineage.flags.private_changes import PrivateChanges
from varclass.lineage.model import LineageModel
from varclass.lineage.thresholds import CHOSEN, Thresholds

_FAILURES = {
    Outcome.EMPTY: ("empty", "The record has no sequence."),
    Outcome.ALL_N: ("no_bases", "The sequence is all N."),
    Outcome.TOO_SHORT: ("too_short", f"The sequence has fewer than {MIN_BASES} bases other than N."),
    Outcome.NOT_NUCLEOTIDES: ("not_nucleotides", "The sequence is not DNA or RNA; it may be a protein."),
    Outcome.NO_MATCH: (
        "other_organism",
        "The sequence doesn't match the model's reference; it may be another organism.",
    ),
}
_ORGANISM_DISTANCE = 0.025  # plus the scheme's own diversity: any further from every haplotype is another organism
_ORGANISM_SLACK = 10  # substitutions, so that a short fragment isn't judged by a few
_LEAST_BLANK_COVERAGE = 0.5  # a genome with no known change needs this much to be called the reference's lineage
_EXTRA_SEQUENCE_SHARE = 0.1
_SHOWN_PROBABILITY = 0.005
_BATCH = 64
_EVENT_COLUMNS = {
    "substitutions": SUBSTITUTION,
    "deletions": DELETION,
    "insertions": INSERTION,
    "missing": MISSING,
    "ambiguous_sites": AMBIGUOUS,
}

Columns = dict[str, Sequence[Any]]  # by the fields of `Result`: a cell for each genome of a batch


class LineageClassifier:
    def __init__(
        self, model: LineageModel, min_confidence: float, qc: Mapping[str, float], thresholds: Thresholds = CHOSEN
    ) -> None:
        scheme, thresholds = model.scheme, thresholds.suited_to(model.file)
        self.model, self.qc, self.min_confidence = model, scheme.qc.overridden(qc), min_confidence
        self.aligner, self.translator = Aligner(scheme.reference), Translator(scheme.reference)
        self.caller, self.thresholds = Caller(scheme, model.temperature, min_confidence, thresholds), thresholds
        self.organism_distance = _ORGANISM_DISTANCE + scheme.shares.sum() / len(scheme.reference)
        self.reversion_names = key_names(scheme.tree.keys, scheme.reference.sequence, reverted=True)

    def __call__(self, records: Sequence[Record]) -> list[Result]:
        return [result for result, _ in self.with_events(records)]

    def with_events(self, records: Sequence[Record]) -> list[tuple[Result, np.ndarray]]:
        alignment = self.aligner([record.sequence for record in records])
        results = self.classify([record.name for record in records], alignment)
        for index, record in enumerate(records):
            if (
                record.with_minor not in (b"", record.sequence)
                and not results[index].finding("mixture")
                and not results[index].breakpoint
            ):
                results[index] = _with_mixture(results[index], *self([Record(record.name, record.with_minor)]))
        return [(result, alignment.genomes[index]) for index, result in enumerate(results)]

    def classify(self, names: Sequence[str], alignment: Alignment) -> list[Result]:
        return _Batch(self, alignment).results(names)

    def classify_events(self, genomes: Sequence[np.ndarray]) -> Iterator[Result]:
        """Nameless results, for genomes that are aligned already."""
        for start in range(0, len(genomes), _BATCH):
            batch = Genomes.of(genomes[start : start + _BATCH])
            forward = np.full(len(batch), Outcome.FORWARD)
            yield from self.classify([""] * len(batch), Alignment(batch, forward, np.zeros_like(forward)))


class _Batch:
    """Rows are made a column at a time. Python that runs for each genome holds the GIL, and so limits the threads."""

    def __init__(self, classifier: LineageClassifier, alignment: Alignment) -> None:
        self._classifier, self._scheme, self._alignment = classifier, classifier.model.scheme, alignment
        scored, self._length = classifier.model.score(alignment.genomes), len(self._scheme.reference)
        self._calls = classifier.caller(scored.observed, scored.scores, scored.doubts)
        self._private = PrivateChanges(scored.observed, self._calls.nearest, self._scheme)
        self._flagger = Flagger(scored, self._private, self._scheme, classifier.qc, classifier.thresholds)
        self._bases = alignment.genomes.bases()
        self._read = self._length - self._bases[MISSING] - self._bases[AMBIGUOUS]

    def results(self, names: Sequence[str]) -> list[Result]:
        classifier, model = self._classifier, self._classifier.model.file.id
        is_other_organism = self._private.substitutions > classifier.organism_distance * self._read + _ORGANISM_SLACK
        outcomes = np.where(is_other_organism, Outcome.NO_MATCH, self._alignment.outcomes).tolist()
        reasons = self._reasons_for_no_call()
        columns: Columns = {"name": names, "model": [model] * len(names)}
        columns |= self._call_columns() | self._coverage_columns() | self._change_columns()
        columns |= self._finding_columns(columns, reasons)
        results = list(map(Result._make, zip(*(columns[name] for name in Result._fields), strict=True)))
        for genome, (outcome, reason) in enumerate(zip(outcomes, reasons, strict=True)):
            if outcome in _FAILURES:
                findings = (Finding("fail", *_FAILURES[outcome]),)
                results[genome] = Result(names[genome], UNASSIGNED, findings=findings, missing_share=1.0, model=model)
            elif reason:
                results[genome] = results[genome]._replace(
                    lineage=UNASSIGNED, confidence=0.0, clade="", variant="", defining_coverage=None
                )
        return results

    def _call_columns(self) -> Columns:
        scheme, calls, names = self._scheme, self._calls, self._scheme.hierarchy.names
        others = map(zip, calls.ranked[:, 1:].tolist(), calls.probabilities[:, 1:].tolist())
        return {
            "lineage": [names[lineage] for lineage in calls.lineages.tolist()],
            "confidence": _rounded(calls.confidences),
            "clade": [scheme.clades[clade] for clade in scheme.haplotypes.clades[calls.haplotypes].tolist()],
            "variant": [scheme.facts[lineage].variant for lineage in calls.lineages.tolist()],
            "best_lineage": [names[lineage] for lineage in calls.ranked[:, 0].tolist()],
            "best_probability": _rounded(calls.probabilities[:, 0]),
            "alternatives": [
                ",".join([f"{names[one]}:{p:.3f}" for one, p in ranked if p >= _SHOWN_PROBABILITY]) for ranked in others
            ],
        }

    def _coverage_columns(self) -> Columns:
        genomes, span = self._alignment.genomes, self._scheme.reference.main_gene_span
        sites, read = self._calls.defining_sites, self._calls.defining_read
        columns: Columns = {
            "coverage": _rounded(self._read / self._length),
            "missing_share": _rounded(self._bases[MISSING] / self._length),
            "defining_coverage": [
                share if count else None
                for share, count in zip(_rounded(read / sites.clip(min=1)), sites.tolist(), strict=True)
            ],
            "spike_coverage": [None] * len(genomes),
        }
        if span:
            unread = genomes.bases(*span)[[AMBIGUOUS, MISSING]].sum(0)
            columns["spike_coverage"] = _rounded(1 - unread / (span[1] - span[0]))
        return columns

    def _change_columns(self) -> Columns:
        genomes, private, qc = self._alignment.genomes, self._private, self._classifier.qc
        proteins, names = self._classifier.translator(genomes), self._classifier.reversion_names
        columns: Columns = {
            name: describe(genomes, self._scheme.reference.sequence, kind) for name, kind in _EVENT_COLUMNS.items()
        }
        return columns | {
            "aa_substitutions": proteins.substitutions,
            "aa_deletions": proteins.deletions,
            "frame_shifts": proteins.frame_shifts,
            "early_stops": proteins.stops,
            "private_mutations": private.names(),
            "reversions": [
                ",".join([names[token] for token in private.reverted_tokens(genome).tolist()]) if count else ""
                for genome, count in enumerate(private.reversions)
            ],
            "snp_clusters": [
                ",".join(map(str, private.clusters(genome, qc.cluster_window, qc.cluster_size)))
                if count > qc.cluster_size
                else ""
                for genome, count in enumerate(private.substitutions)
            ],
        }

    def _finding_columns(self, columns: Columns, reasons: Sequence[Finding | None]) -> Columns:
        private, qc = self._private, self._classifier.qc
        measures = map(
            Measures,
            (self._read / self._length).tolist(),
            self._bases[MISSING].tolist(),
            self._bases[AMBIGUOUS].tolist(),
            private.substitutions,
            private.typical,
            private.reversions,
            [clusters.count(",") + bool(clusters) for clusters in columns["snp_clusters"]],
            columns["frame_shifts"],
            columns["early_stops"],
        )
        others = np.column_stack([self._calls.nearest, self._alignment.foreign, self._bases[INSERTION]]).tolist()
        rows = []
        for genome, (measured, (nearest, foreign, inserted)) in enumerate(zip(measures, others, strict=True)):
            findings, *cells = self._flagger(genome, nearest, measured.ambiguous, measured.coverage)
            findings += qc.judge(measured)
            if foreign:
                note = f"Characters that are no base were read as N: {foreign}."
                findings.append(Finding("warn", "foreign_characters", note))
            if inserted > _EXTRA_SEQUENCE_SHARE * self._length:
                note = f"{inserted:,} bases have no place in the reference."
                findings.append(Finding("warn", "extra_sequence", note))
            if reason := reasons[genome]:
                findings.insert(0, reason)
            rows.append((tuple(findings), *cells))
        return dict(zip(Flagged._fields, zip(*rows, strict=True), strict=True))

    def _reasons_for_no_call(self) -> list[Finding | None]:
        """None for a genome that gets one."""
        calls, least = self._calls, self._classifier.min_confidence
        is_blank = (self._read < _LEAST_BLANK_COVERAGE * self._length) & ~self._private.shows_known_change

        def reason(lineage: int, confidence: float, none_of_these: float, is_blank: bool) -> Finding | None:
            if is_blank:
                note = "The part that was read shows no change that tells lineages apart."
            elif lineage != NO_CALL:
                if self._scheme.hierarchy.names[lineage] != UNASSIGNED:
                    return None
                note = "It fits a part of the tree that has no name."
            elif none_of_these > 1 - least:
                # Nothing need be wrong with such a genome, so it doesn't fail.
                note = f"It may be of no known lineage, as a new recombinant is (probability {none_of_these:.2f})."
                return Finding("warn", "no_call", note)
            elif confidence < least:
                note = f"No lineage reaches a confidence of {least:g}; the best has {confidence:.2f}."
            else:
                note = "The changes that define the likeliest lineage were not seen."
            return Finding("fail", "no_call", note)

        columns = calls.lineages, calls.confidences, calls.none_of_these, is_blank
        return list(map(reason, *(column.tolist() for column in columns)))


def _rounded(shares: np.ndarray) -> list[float]:
    return shares.round(4).tolist()


def _with_mixture(consensus: Result, with_minor: Result) -> Result:
    """The consensus keeps its call, and takes the mixture flag that the minor alleles raise."""
    mixture = with_minor.finding("mixture")
    if mixture is None:
        return consensus
    return consensus._replace(findings=(mixture, *consensus.findings), components=with_minor.components)
