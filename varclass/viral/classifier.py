"""From records to results: align, score, call, check and describe."""

from collections.abc import Mapping, Sequence

import numpy as np

from varclass.genome.align import MIN_BASES, Aligner, Alignment, Outcome
from varclass.genome.events import AMBIGUOUS, DELETION, INSERTION, MISSING, SUBSTITUTION, Genomes
from varclass.genome.lineages import UNASSIGNED
from varclass.genome.notation import describe
from varclass.genome.proteins import Translator
from varclass.genome.qc import Finding, Measures
from varclass.io.fasta import Record
from varclass.io.results import Result
from varclass.viral.calls import NO_CALL, Caller
from varclass.viral.changes import key_names
from varclass.viral.flags import Flagger
from varclass.viral.model import LineageModel
from varclass.viral.residue import Residue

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
_ORGANISM_SLACK = 10
_LEAST_BLANK_COVERAGE = 0.5  # a genome with no known change needs this much to be called the reference's lineage
_EXTRA_SEQUENCE_SHARE = 0.1
_SHOWN_PROBABILITY = 0.005


class LineageClassifier:
    def __init__(self, model: LineageModel, min_confidence: float, qc: Mapping[str, float]) -> None:
        scheme = model.scheme
        self.model, self.qc, self.min_confidence = model, scheme.qc.overridden(qc), min_confidence
        self.aligner, self.translator = Aligner(scheme.reference), Translator(scheme.reference)
        self.caller = Caller(scheme, model.temperature, min_confidence)
        self.organism_distance = _ORGANISM_DISTANCE + scheme.shares.sum() / len(scheme.reference)
        self.reversion_names = key_names(scheme.tree.keys, scheme.reference.sequence, reverted=True)

    def __call__(self, records: Sequence[Record]) -> list[Result]:
        return [result for result, _ in self.with_events(records)]

    def with_events(self, records: Sequence[Record]) -> list[tuple[Result, np.ndarray]]:
        alignment = self.aligner([record.sequence for record in records])
        results = self.classify([record.name for record in records], alignment)
        for index, record in enumerate(records):
            if record.with_minor not in (b"", record.sequence) and not results[index].components:
                results[index] = _with_mixture(results[index], *self([Record(record.name, record.with_minor)]))
        return [(result, alignment.genomes[index]) for index, result in enumerate(results)]

    def classify(self, names: Sequence[str], alignment: Alignment) -> list[Result]:
        batch = _Batch(self, alignment)
        return [batch.result(genome, name) for genome, name in enumerate(names)]


class _Batch:
    """Everything that can be worked out for a whole batch at once, as lists from which to take each genome's row."""

    def __init__(self, classifier: LineageClassifier, alignment: Alignment) -> None:
        self.classifier, self.scheme, genomes = classifier, classifier.model.scheme, alignment.genomes
        scored, reference = classifier.model.score(genomes), self.scheme.reference
        calls = classifier.caller(scored.observed, scored.scores)
        self.residue = Residue(scored.observed, calls.nearest, self.scheme)
        self.flagger = Flagger(scored.observed, self.residue, self.scheme, classifier.qc)
        self.calls = list(zip(*(column.tolist() for column in calls), strict=True))
        kinds = (SUBSTITUTION, DELETION, INSERTION, MISSING, AMBIGUOUS)
        self.changes = list(zip(*(describe(genomes, reference.sequence, kind) for kind in kinds), strict=True))
        self.proteins = list(zip(*classifier.translator(genomes), strict=True))
        self.private = self.residue.private_names()
        self.gene_coverage = _coverage_of(genomes, reference.main_gene_span)
        bases = genomes.bases()
        counts = (
            alignment.outcomes,
            alignment.foreign,
            bases[INSERTION],
            bases[MISSING],
            bases[AMBIGUOUS],
            self.residue.substitutions,
            self.residue.typical,
        )
        self.counts = np.column_stack(counts).tolist()

    def result(self, genome: int, name: str) -> Result:
        classifier, scheme, residue, qc = self.classifier, self.scheme, self.residue, self.classifier.qc
        outcome, foreign, inserted, missing, ambiguous, private, typical = self.counts[genome]
        length, model, names = len(scheme.reference), classifier.model.file.id, scheme.hierarchy.names
        read = length - missing - ambiguous
        if private > classifier.organism_distance * read + _ORGANISM_SLACK:
            outcome = Outcome.NO_MATCH
        if outcome in _FAILURES:
            flag, note = _FAILURES[outcome]
            return Result(name, UNASSIGNED, flags=flag, note=note, missing_share=1.0, model=model)
        lineage, confidence, haplotype, (defining, defining_read), ranked, probabilities, nearest = self.calls[genome]
        coverage = read / length
        reverted = residue.reverted(genome).tolist() if residue.reversions[genome] else []
        clusters = residue.clusters(genome, qc.cluster_window, qc.cluster_size) if private > qc.cluster_size else []
        substitutions, deletions, insertions, missing_ranges, ambiguous_sites = self.changes[genome]
        aa_substitutions, aa_deletions, frame_shifts, stops = self.proteins[genome]
        findings, components, breakpoint = self.flagger(genome, nearest, ambiguous, coverage)
        findings += qc.judge(
            Measures(coverage, missing, ambiguous, private, typical, len(reverted), len(clusters), frame_shifts, stops)
        )
        if foreign:
            findings.append(
                Finding("warn", "foreign_characters", f"Characters that are no base were read as N: {foreign}.")
            )
        if inserted > _EXTRA_SEQUENCE_SHARE * length:
            findings.append(Finding("warn", "extra_sequence", f"{inserted:,} bases have no place in the reference."))
        if reason := self._why_no_call(genome, lineage, confidence, coverage):
            findings.insert(0, Finding("fail", "no_call", reason))
        statuses, flags, notes = zip(*findings, strict=True) if findings else ((), (), ())
        others = zip(ranked[1:], probabilities[1:], strict=True)
        return Result(
            name=name,
            lineage=UNASSIGNED if reason else names[lineage],
            confidence=0.0 if reason else round(confidence, 4),
            clade="" if reason else scheme.clades[scheme.haplotypes.clades[haplotype]],
            variant="" if reason else scheme.facts[lineage].variant,
            coverage=round(coverage, 4),
            qc_status="fail" if "fail" in statuses else "warn" if statuses else "pass",
            flags=",".join(flags),
            note=" ".join(notes),
            best_lineage=names[ranked[0]],
            best_probability=round(probabilities[0], 4),
            alternatives=",".join([f"{names[other]}:{p:.3f}" for other, p in others if p >= _SHOWN_PROBABILITY]),
            components=components,
            breakpoint=breakpoint,
            missing_share=round(missing / length, 4),
            spike_coverage=self.gene_coverage[genome],
            defining_coverage=round(defining_read / defining, 4) if defining and not reason else None,
            substitutions=substitutions,
            deletions=deletions,
            insertions=insertions,
            aa_substitutions=aa_substitutions,
            aa_deletions=aa_deletions,
            missing=missing_ranges,
            ambiguous_sites=ambiguous_sites,
            private_mutations=self.private[genome],
            reversions=",".join([classifier.reversion_names[token] for token in reverted]),
            snp_clusters=",".join(map(str, clusters)),
            frame_shifts=frame_shifts,
            early_stops=stops,
            model=model,
        )

    def _why_no_call(self, genome: int, lineage: int, confidence: float, coverage: float) -> str:
        if coverage < _LEAST_BLANK_COVERAGE and not self.residue.seen[genome]:
            return "The part that was read shows no change that tells lineages apart."
        if lineage != NO_CALL:
            is_nameless = self.scheme.hierarchy.names[lineage] == UNASSIGNED
            return "It fits a part of the tree that has no name." if is_nameless else ""
        if confidence < self.classifier.min_confidence:
            return (
                f"No lineage reaches a confidence of {self.classifier.min_confidence:g}; the best has {confidence:.2f}."
            )
        return "None of the likeliest lineage's defining changes was seen."


def _with_mixture(consensus: Result, with_minor: Result) -> Result:
    """The consensus keeps its call, and takes the mixture flag that the minor alleles raise."""
    note = with_minor.note_for("mixture")
    if not note:
        return consensus
    return consensus._replace(
        qc_status="fail" if consensus.qc_status == "fail" else "warn",
        flags=f"mixture,{consensus.flags}".rstrip(","),
        note=f"{note} {consensus.note}".rstrip(),
        components=with_minor.components,
    )


def _coverage_of(genomes: Genomes, span: tuple[int, int] | None) -> Sequence[float | None]:
    if span is None:
        return [None] * len(genomes)
    bases = genomes.bases(*span)
    return (1 - (bases[AMBIGUOUS] + bases[MISSING]) / (span[1] - span[0])).round(4).tolist()
