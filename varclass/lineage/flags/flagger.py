"""Why a genome needs a second look: QC rules, mixtures, recombinants, backfill and novelty."""

from typing import NamedTuple

from varclass.genome.qc import Finding, QcRules
from varclass.lineage.flags.mixtures import MIN_MIXED_SITES, find_mixture
from varclass.lineage.flags.private_changes import PrivateChanges
from varclass.lineage.flags.recombinants import Recombination, find_recombination, suspects
from varclass.lineage.readout import Observed
from varclass.lineage.scheme.scheme import Scheme

_LISTED_STRETCHES = 8
_LEAST_NOVEL_COVERAGE = 0.6


class Flagged(NamedTuple):
    findings: list[Finding]
    components: str = ""
    breakpoint: str = ""


class Flagger:
    """Examines the genomes of one batch."""

    def __init__(self, observed: Observed, private: PrivateChanges, scheme: Scheme, qc: QcRules) -> None:
        self._observed, self._private, self._scheme, self._qc = observed, private, scheme, qc
        self._suspects = suspects(private, scheme.tree)

    def _name(self, haplotype: int) -> str:
        return self._scheme.hierarchy.names[self._scheme.haplotypes.lineages[haplotype]]

    def __call__(self, genome: int, nearest: int, ambiguous: int, coverage: float) -> Flagged:
        flagged, unexplained = Flagged([]), float(self._private.changes[genome])
        if ambiguous >= MIN_MIXED_SITES and (mixture := self._mixture(genome, nearest)):
            flagged = mixture
        elif genome in self._suspects:
            splice = find_recombination(self._observed.states[:, genome], self._private, genome, self._scheme.tree)
            if splice:
                flagged = self._recombinant(splice)
                unexplained -= min(splice.gain, self._private.known[genome])
        if not flagged.breakpoint and (stretches := self._private.backfill(genome)):
            listed = ", ".join(map(str, stretches[:_LISTED_STRETCHES]))
            more = " and more" if len(stretches) > _LISTED_STRETCHES else ""
            note = f"It has reference bases at {listed}{more}, where {self._name(nearest)} has changes."
            flagged.findings.append(Finding("warn", "backfill", note))
        # A partial genome shows fewer changes, but not in proportion: they crowd into the genes sequenced alone.
        if 0 < self._qc.novel_changes * max(coverage, _LEAST_NOVEL_COVERAGE) <= unexplained:
            note = f"No known lineage explains {round(unexplained)} of its changes: it may be a new variant."
            flagged.findings.append(Finding("warn", "novel", note))
        return flagged

    def _mixture(self, genome: int, nearest: int) -> Flagged | None:
        events, offsets, _, states = self._observed
        own = events[offsets[genome] : offsets[genome + 1]]
        mixture = find_mixture(own, states[:, genome], nearest, self._scheme.tree)
        if mixture is None:
            return None
        major, minor = self._name(mixture.major), self._name(mixture.minor)
        note = f"Two bases at each of {mixture.sites} sites fit a mixture of {major} and {minor}."
        return Flagged([Finding("warn", "mixture", note)], f"{major},{minor}")

    def _recombinant(self, splice: Recombination) -> Flagged:
        left, right, interval = self._name(splice.left), self._name(splice.right), f"{splice.start}-{splice.end}"
        note = f"It fits {left} before a breakpoint in {interval}, and {right} after it."
        return Flagged([Finding("warn", "recombinant", note)], f"{left},{right}", interval)
