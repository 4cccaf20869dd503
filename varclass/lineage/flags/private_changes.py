"""What a genome's nearest haplotype leaves unexplained: private changes, reversions, and their patterns."""

from typing import NamedTuple

import numpy as np

from varclass.genome.events import AMBIGUOUS, DELETION, KIND, START, SUBSTITUTION, Genomes, is_change
from varclass.genome.notation import describe
from varclass.jit.compiled import compiled
from varclass.lineage.readout import ABSENT, NO_CHANGE, Fit, Observed, compare
from varclass.lineage.scheme.scheme import Scheme, Tree

_TYPICAL_SHARE = 0.01  # a change that this share of haplotypes carry is typical of some clade
_BACKFILL_REACH = 2000  # bases between two reversions of one stretch
_BACKFILL_SPAN = 10  # reversions closer than this are one event
_BACKFILL_STRETCHES = 3  # this many are backfill even if each is a lone reversion
_ALL_KNOWN, _CHANGES, _SUBSTITUTIONS, _KNOWN, _TYPICAL, _REVERSIONS, _COUNTS = range(7)


class SiteRange(NamedTuple):
    start: int  # 1-based and inclusive
    end: int

    def __str__(self) -> str:
        return f"{self.start}-{self.end}" if self.end > self.start else str(self.start)


class PrivateChanges:
    """By genome of a batch."""

    def __init__(self, observed: Observed, nearest: np.ndarray, scheme: Scheme) -> None:
        tree, genomes = scheme.tree, Genomes(observed.events, observed.offsets)
        fit = compare(observed, nearest, tree)
        is_private = (observed.tokens != NO_CHANGE) & ~fit.expected
        self._scheme, self._genomes = scheme, genomes
        self._events, self._tokens = genomes.where(is_private), observed.tokens[is_private]
        counts, self._reverted = _count(observed, fit, is_private, tree, scheme.shares)
        self._reverted_offsets = np.append(0, counts[_REVERSIONS].cumsum()).tolist()
        self.changes: list[int] = counts[_CHANGES].tolist()  # private substitutions and deletions
        self.substitutions: list[int] = counts[_SUBSTITUTIONS].tolist()
        self.known: list[int] = counts[_KNOWN].tolist()  # private changes that some other haplotype has
        self.typical: list[int] = counts[_TYPICAL].tolist()  # private substitutions that are typical of some clade
        self.reversions: list[int] = counts[_REVERSIONS].tolist()
        self.shows_known_change: np.ndarray = counts[_ALL_KNOWN] > 0  # whether private or not

    def reverted_tokens(self, genome: int) -> np.ndarray:
        return self._reverted[self._reverted_offsets[genome] : self._reverted_offsets[genome + 1]]

    def known_tokens(self, genome: int) -> np.ndarray:
        tokens = self._tokens[self._events.offsets[genome] : self._events.offsets[genome + 1]]
        return tokens[tokens >= 0]

    def names(self) -> list[str]:
        substitutions, deletions = (
            describe(self._events, self._scheme.reference.sequence, kind) for kind in (SUBSTITUTION, DELETION)
        )
        return [
            (f"{substituted},del:" + deleted.replace(",", ",del:")).lstrip(",") if deleted else substituted
            for substituted, deleted in zip(substitutions, deletions, strict=True)
        ]

    def clusters(self, genome: int, window: int, size: int) -> list[SiteRange]:
        """Where more than `size` private substitutions fall within a window."""
        events = self._events[genome]
        sites = events[events[:, KIND] == SUBSTITUTION, START].tolist()
        clusters: list[SiteRange] = []
        for first, last in zip(sites, sites[size:], strict=False):
            if last - first < window:
                start = clusters.pop().start if clusters and clusters[-1].end > first else first + 1
                clusters.append(SiteRange(start, last + 1))
        return clusters

    def reference_stretches(self, genome: int) -> list[SiteRange]:
        """Stretches of pure reference where the haplotype has changes."""
        return [stretch for stretch, _ in self._reference_stretches(genome)]

    def has_backfill_pattern(self, genome: int) -> bool:
        """Whether those are more than stray reversions."""
        stretches = self._reference_stretches(genome) if self.reversions[genome] > 1 else []
        return len(stretches) >= _BACKFILL_STRETCHES or any(is_long for _, is_long in stretches)

    def _reference_stretches(self, genome: int) -> list[tuple[SiteRange, bool]]:
        """Each with whether it takes more than one event to explain."""
        tree, events, reverted = self._scheme.tree, self._genomes[genome], self.reverted_tokens(genome)
        sites, ends = tree.starts[reverted].tolist(), tree.ends[reverted].tolist()
        changes_before = np.searchsorted(events[is_change(events), START], sites).tolist()
        stretches: list[tuple[SiteRange, bool]] = []
        for index, site in enumerate(sites):
            is_unbroken = index > 0 and changes_before[index] == changes_before[index - 1]
            if is_unbroken and (gap := site - sites[index - 1]) < _BACKFILL_REACH:
                stretch, is_long = stretches.pop()
                stretches.append((SiteRange(stretch.start, ends[index]), is_long or gap >= _BACKFILL_SPAN))
            else:
                stretches.append((SiteRange(site + 1, ends[index]), False))
        return stretches


@compiled
def _count(
    observed: Observed, fit: Fit, is_private: np.ndarray, tree: Tree, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The counts (_COUNTS, B), and every genome's reverted tokens."""
    events, offsets, tokens, states = observed
    counts, reverted, total = np.zeros((_COUNTS, len(offsets) - 1), np.int64), np.empty_like(fit.unseen), 0
    changed_in = np.full(len(tree.masked), -1, np.int32)  # the last genome with a private change or a code at each site
    for genome in range(len(offsets) - 1):
        for row in range(offsets[genome], offsets[genome + 1]):
            is_known, is_substitution = tokens[row] >= 0, events[row, KIND] == SUBSTITUTION
            counts[_ALL_KNOWN, genome] += is_known
            if is_private[row] or events[row, KIND] == AMBIGUOUS:
                changed_in[events[row, START]] = genome
            if is_private[row]:
                counts[_CHANGES, genome] += 1
                counts[_SUBSTITUTIONS, genome] += is_substitution
                counts[_KNOWN, genome] += is_known
                counts[_TYPICAL, genome] += is_known and is_substitution and shares[tokens[row]] >= _TYPICAL_SHARE
        for token in fit.unseen[fit.unseen_offsets[genome] : fit.unseen_offsets[genome + 1]]:
            # A site with a third base is a private change, not a reversion.
            if states[token, genome] == ABSENT and changed_in[tree.starts[token]] != genome:
                reverted[total], total = token, total + 1
                counts[_REVERSIONS, genome] += 1
    return counts, reverted
