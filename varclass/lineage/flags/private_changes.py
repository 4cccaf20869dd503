"""What a genome's nearest haplotype leaves unexplained: private changes, reversions, and their patterns."""

from typing import NamedTuple

import numpy as np

from varclass.genome.events import DELETION, KIND, START, SUBSTITUTION, Genomes
from varclass.genome.notation import describe
from varclass.jit.compiled import compiled
from varclass.lineage.readout import ABSENT, NO_CHANGE, Fit, Observed, compare
from varclass.lineage.scheme.scheme import Scheme, Tree

_TYPICAL_SHARE = 0.01  # a change that this share of haplotypes carry is typical of some clade
_BACKFILL_REACH = 2000  # bases between two reversions of one stretch
_BACKFILL_SPAN = 10  # reversions closer than this are one event
_BACKFILL_REVERSIONS = 3
_SEEN, _CHANGES, _SUBSTITUTIONS, _KNOWN, _TYPICAL, _REVERSIONS = range(6)


class Stretch(NamedTuple):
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
        self.private, self._private_tokens = genomes.where(is_private), observed.tokens[is_private]
        counts, self._reverted = _count(observed, fit, is_private, tree, scheme.shares)
        self._reverted_offsets = np.append(0, counts[_REVERSIONS].cumsum()).tolist()
        self.seen, self.changes, self.substitutions, self.known, self.typical, self.reversions = counts.tolist()

    def reverted(self, genome: int) -> np.ndarray:
        return self._reverted[self._reverted_offsets[genome] : self._reverted_offsets[genome + 1]]

    def known_private(self, genome: int) -> np.ndarray:
        private = self._private_tokens[self.private.offsets[genome] : self.private.offsets[genome + 1]]
        return private[private >= 0]

    def private_names(self) -> list[str]:
        substitutions, deletions = (
            describe(self.private, self._scheme.reference.sequence, kind) for kind in (SUBSTITUTION, DELETION)
        )
        return [
            (f"{substituted},del:" + deleted.replace(",", ",del:")).lstrip(",") if deleted else substituted
            for substituted, deleted in zip(substitutions, deletions, strict=True)
        ]

    def clusters(self, genome: int, window: int, size: int) -> list[Stretch]:
        """Where more than `size` private substitutions fall within a window."""
        events = self.private[genome]
        sites = events[events[:, KIND] == SUBSTITUTION, START].tolist()
        clusters: list[Stretch] = []
        for first, last in zip(sites, sites[size:], strict=False):
            if last - first < window:
                start = clusters.pop().start if clusters and clusters[-1].end > first else first + 1
                clusters.append(Stretch(start, last + 1))
        return clusters

    def backfill(self, genome: int) -> list[Stretch]:
        """Stretches of pure reference where the haplotype has changes, if there is more than a stray reversion."""
        if self.reversions[genome] < 2:
            return []
        tree, events, reverted = self._scheme.tree, self._genomes[genome], self.reverted(genome)
        sites, ends = tree.starts[reverted].tolist(), tree.ends[reverted].tolist()
        changes_before = np.searchsorted(events[events[:, KIND] <= DELETION, START], sites).tolist()
        stretches: list[Stretch] = []
        is_run = False
        for index, site in enumerate(sites):
            is_unbroken = index > 0 and changes_before[index] == changes_before[index - 1]
            if is_unbroken and site - sites[index - 1] < _BACKFILL_REACH:
                stretches[-1] = Stretch(stretches[-1].start, ends[index])
                is_run |= site - sites[index - 1] >= _BACKFILL_SPAN
            else:
                stretches.append(Stretch(site + 1, ends[index]))
        return stretches if is_run or len(stretches) >= _BACKFILL_REVERSIONS else []


@compiled
def _count(
    observed: Observed, fit: Fit, is_private: np.ndarray, tree: Tree, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The counts (6, B), and every genome's reverted tokens."""
    events, offsets, tokens, states = observed
    counts, reverted, total = np.zeros((6, len(offsets) - 1), np.int64), np.empty_like(fit.unseen), 0
    changed_in = np.full(len(tree.masked), -1, np.int32)  # the last genome with a private change at each site
    for genome in range(len(offsets) - 1):
        for row in range(offsets[genome], offsets[genome + 1]):
            is_known, is_substitution = tokens[row] >= 0, events[row, KIND] == SUBSTITUTION
            counts[_SEEN, genome] += is_known
            if is_private[row]:
                changed_in[events[row, START]] = genome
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
