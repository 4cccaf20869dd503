"""Why a genome needs a second look: mixtures, contamination, recombinants, backfill and novelty."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from varclass.genome.lineages import UNASSIGNED
from varclass.genome.qc import Finding, QcRules
from varclass.lineage.flags.mixtures import MIN_MIXED_SITES, find_mixture
from varclass.lineage.flags.private_changes import PrivateChanges
from varclass.lineage.flags.recombinants import Recombination, find_recombination, suspects
from varclass.lineage.flags.regions import FOREIGN, REFERENCE, TRUSTED, regions_of, tile_kinds
from varclass.lineage.model import Scored
from varclass.lineage.scheme.scheme import PENALTIES_PER_TILE, Scheme
from varclass.lineage.thresholds import Thresholds

_LISTED_STRETCHES = 8
_LEAST_NOVEL_COVERAGE = 0.6


class Flagged(NamedTuple):
    findings: list[Finding]
    components: str = ""
    breakpoint: str = ""
    suspect_regions: str = ""


class Flagger:
    """Examines the genomes of one batch."""

    def __init__(
        self, scored: Scored, private: PrivateChanges, scheme: Scheme, qc: QcRules, thresholds: Thresholds
    ) -> None:
        self._observed, self._private, self._scheme, self._qc = scored.observed, private, scheme, qc
        self._may_be_spliced, self._neighbours = suspects(private, scheme.tree), scored.neighbours
        self._kinds, foreign = tile_kinds(scored.doubts, thresholds.suspect), scored.doubts.foreign.max(1)
        self._is_surely_false = scored.doubts.false >= thresholds.sure
        self._has_regions = np.count_nonzero(self._kinds, axis=1).tolist()
        self._is_contaminated = ((foreign >= thresholds.sure) & (self._kinds == FOREIGN).any(1)).tolist()
        # Foreign bases at one end look like a recombinant's second parent, so the network says which they are.
        self._is_rather_contaminated = (scored.doubts.none_of_these < thresholds.spliced) & self._is_contaminated

    def __call__(self, genome: int, nearest: int, ambiguous: int, coverage: float) -> Flagged:
        flagged, unexplained = Flagged([]), float(self._private.changes[genome])
        if ambiguous >= MIN_MIXED_SITES and (mixture := self._mixture(genome, nearest)):
            flagged = self._with_backfill(mixture, genome, nearest)
        elif splice := self._splice(genome):
            flagged = self._recombinant(splice)
            unexplained -= min(splice.gain, self._private.known[genome])
        elif self._is_contaminated[genome] and (contamination := self._contamination(genome, nearest)):
            flagged = contamination
            unexplained -= self._is_surely_false[genome, self._tiles_of(self._private.known_tokens(genome))].sum()
        else:
            flagged = self._with_backfill(flagged, genome, nearest)
        # A partial genome shows fewer changes, but not in proportion: they crowd into the genes sequenced alone.
        if 0 < self._qc.novel_changes * max(coverage, _LEAST_NOVEL_COVERAGE) <= unexplained:
            note = f"No known lineage explains {round(unexplained)} of its changes: it may be a new variant."
            flagged.findings.append(Finding("warn", "novel", note))
        if self._has_regions[genome] and not flagged.breakpoint:
            regions = regions_of(self._kinds[genome], len(self._scheme.reference))
            flagged = flagged._replace(suspect_regions=",".join(map(str, regions)))
        return flagged

    def _name(self, haplotype: int) -> str:
        return self._scheme.hierarchy.names[self._scheme.haplotypes.lineages[haplotype]]

    def _tiles_of(self, tokens: np.ndarray) -> np.ndarray:
        return self._scheme.tree.slots[tokens] // PENALTIES_PER_TILE

    def _kinds_at(self, genome: int, tokens: np.ndarray) -> np.ndarray:
        return self._kinds[genome, self._tiles_of(tokens)]

    def _mixture(self, genome: int, nearest: int) -> Flagged | None:
        events, offsets, _, states = self._observed
        own = events[offsets[genome] : offsets[genome + 1]]
        mixture = find_mixture(own, states[:, genome], nearest, self._scheme.tree)
        if mixture is None:
            return None
        major, minor = self._name(mixture.major), self._name(mixture.minor)
        note = f"Two bases at each of {mixture.sites} sites fit a mixture of {major} and {minor}."
        return Flagged([Finding("warn", "mixture", note)], f"{major},{minor}")

    def _splice(self, genome: int) -> Recombination | None:
        if genome not in self._may_be_spliced or self._is_rather_contaminated[genome]:
            return None
        return find_recombination(self._observed.states[:, genome], self._private, genome, self._scheme.tree)

    def _recombinant(self, splice: Recombination) -> Flagged:
        left, right, interval = self._name(splice.left), self._name(splice.right), f"{splice.start}-{splice.end}"
        note = f"It fits {left} before a breakpoint in {interval}, and {right} after it."
        return Flagged([Finding("warn", "recombinant", note)], f"{left},{right}", interval)

    def _contamination(self, genome: int, nearest: int) -> Flagged | None:
        """It takes a change gained from a lineage that isn't above the genome's own: the rest may be backfill."""
        scheme, neighbours = self._scheme, self._neighbours
        # The first look may have taken the contaminant for the genome, and the genome for the donor.
        others = neighbours.donors[genome], neighbours.nearest[genome]
        above = [*scheme.hierarchy.ancestry(self._name(nearest)), UNASSIGNED]
        donor = next((one for one in others if self._name(one) not in above), None)
        if donor is None or FOREIGN not in self._kinds_at(genome, self._private.known_tokens(genome)):
            return None
        own, second, variant = self._name(nearest), self._name(donor), scheme.facts[scheme.tree.lineages[donor]].variant
        foreign = regions_of(FOREIGN * (self._kinds[genome] == FOREIGN), len(scheme.reference))
        note = (
            f"Bases within {_listed([one.sites for one in foreign])} fit a second genome, "
            f"such as {second}{f' ({variant})' if variant else ''}, and the rest fit {own}."
        )
        return Flagged([Finding("warn", "contamination", note)], f"{own},{second}")

    def _with_backfill(self, flagged: Flagged, genome: int, nearest: int) -> Flagged:
        """Reversions are backfill if the network is sure of it, or if they fall into backfill's plain pattern."""
        if not self._private.reversions[genome]:
            return flagged
        reverted = self._private.reverted_tokens(genome)
        tiles = self._tiles_of(reverted)
        if self._private.has_backfill_pattern(genome):
            self._kinds[genome, tiles[self._kinds[genome, tiles] == TRUSTED]] = REFERENCE
            self._has_regions[genome] = True
        elif not ((self._kinds[genome, tiles] == REFERENCE) & self._is_surely_false[genome, tiles]).any():
            return flagged
        stretches = self._private.reference_stretches(genome)
        note = f"It has reference bases at {_listed(stretches)}, where {self._name(nearest)} has changes."
        flagged.findings.append(Finding("warn", "backfill", note))
        return flagged


def _listed(stretches: Sequence[object]) -> str:
    return ", ".join(map(str, stretches[:_LISTED_STRETCHES])) + " and more" * (len(stretches) > _LISTED_STRETCHES)
