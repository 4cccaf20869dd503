"""Why a genome needs a second look: QC rules, mixtures, recombinants, backfill and novelty."""

from typing import NamedTuple

from varclass.genome.qc import Finding, QcRules
from varclass.viral.mixtures import MIN_MIXED_SITES, find_mixture
from varclass.viral.readout import Observed
from varclass.viral.recombinants import find_recombination, suspects
from varclass.viral.residue import Residue
from varclass.viral.scheme import Scheme

_LISTED_STRETCHES = 8
_LEAST_NOVEL_COVERAGE = 0.6


class Flagged(NamedTuple):
    findings: list[Finding]
    components: str = ""
    breakpoint: str = ""


class Flagger:
    """Examines the genomes of one batch."""

    def __init__(self, observed: Observed, residue: Residue, scheme: Scheme, qc: QcRules) -> None:
        self._observed, self._residue, self._scheme, self._qc = observed, residue, scheme, qc
        self._suspects = suspects(residue, scheme.tree)

    def _name(self, haplotype: int) -> str:
        return self._scheme.hierarchy.names[self._scheme.haplotypes.lineages[haplotype]]

    def __call__(self, genome: int, nearest: int, ambiguous: int, coverage: float) -> Flagged:
        observed, residue, scheme = self._observed, self._residue, self._scheme
        known, reversions, unexplained = residue.known[genome], residue.reversions[genome], residue.changes[genome]
        flagged = Flagged([])
        if ambiguous >= MIN_MIXED_SITES:
            events = observed.events[observed.offsets[genome] : observed.offsets[genome + 1]]
            if mixture := find_mixture(events, observed.states[:, genome], nearest, scheme):
                major, minor = self._name(mixture.major), self._name(mixture.minor)
                note = f"Two bases at each of {mixture.sites} sites fit a mixture of {major} and {minor}."
                flagged = Flagged([Finding("warn", "mixture", note)], f"{major},{minor}")
        if not flagged.findings and genome in self._suspects:
            splice = find_recombination(observed.states[:, genome], residue, genome, scheme)
            if splice:
                left, right, interval = (
                    self._name(splice.left),
                    self._name(splice.right),
                    f"{splice.start}-{splice.end}",
                )
                note = f"It fits {left} before a breakpoint in {interval}, and {right} after it."
                flagged = Flagged([Finding("warn", "recombinant", note)], f"{left},{right}", interval)
                unexplained -= min(splice.gain, known)
        if not flagged.breakpoint and reversions >= 2 and (stretches := residue.backfill(genome)):
            listed = ", ".join(map(str, stretches[:_LISTED_STRETCHES])) + (
                " and more" if stretches[_LISTED_STRETCHES:] else ""
            )
            note = f"It has reference bases at {listed}, where {self._name(nearest)} has changes."
            flagged.findings.append(Finding("warn", "backfill", note))
        # A partial genome shows fewer changes, but not in proportion: they crowd into the genes sequenced alone.
        if 0 < self._qc.novel_changes * max(coverage, _LEAST_NOVEL_COVERAGE) <= unexplained:
            note = f"No known lineage explains {round(unexplained)} of its changes: it may be a new variant."
            flagged.findings.append(Finding("warn", "novel", note))
        return flagged
