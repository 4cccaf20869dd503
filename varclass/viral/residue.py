"""What a genome's nearest haplotype leaves unexplained: private changes, reversions, and their patterns."""

from typing import NamedTuple

import numpy as np

from varclass.genome.events import DELETION, KIND, START, SUBSTITUTION, Genomes
from varclass.genome.notation import describe
from varclass.viral.readout import ABSENT, NO_CHANGE, Observed, compare, sum_along_tree
from varclass.viral.scheme import Scheme

_TYPICAL_SHARE = 0.01  # a change that this share of haplotypes carry is typical of some clade
_BACKFILL_REACH = 2000  # bases between two reversions of one stretch
_BACKFILL_SPAN = 10  # reversions closer than this are one event
_BACKFILL_REVERSIONS = 3


class Residue:
    """By genome of a batch."""

    def __init__(self, observed: Observed, nearest: np.ndarray, scheme: Scheme) -> None:
        tree, genomes, tokens = scheme.tree, Genomes(observed.events, observed.offsets), observed.tokens
        fit = compare(observed, nearest, tree)
        is_private = (tokens != NO_CHANGE) & ~fit.expected
        self._scheme, self._genomes = scheme, genomes
        self.private = genomes.where(is_private)
        self._private_tokens = tokens[is_private]
        is_substitution = self.private.events[:, KIND] == SUBSTITUTION
        is_known = self._private_tokens >= 0
        is_typical = np.zeros_like(is_known)
        is_typical[is_known] = scheme.shares[self._private_tokens[is_known]] >= _TYPICAL_SHARE
        self.seen = genomes.total(tokens >= 0)
        self.changes = np.diff(self.private.offsets)
        self.substitutions = self.private.total(is_substitution)
        self.known = self.private.total(is_known)
        self.typical = self.private.total(is_typical & is_substitution)
        # A site with a third base is a private change, not a reversion.
        length, lanes = len(scheme.reference), np.arange(len(genomes))
        unseen_lanes = np.repeat(lanes, np.diff(fit.unseen_offsets))
        changed = np.repeat(lanes, self.changes) * length + self.private.events[:, START]
        is_reverted = observed.states[fit.unseen, unseen_lanes] == ABSENT
        is_reverted &= ~np.isin(unseen_lanes * length + tree.starts[fit.unseen], changed)
        self._reverted = fit.unseen[is_reverted]
        self._reverted_offsets = np.append(0, np.cumsum(is_reverted))[fit.unseen_offsets]
        self.reversions = np.diff(self._reverted_offsets)
        mismatches = np.zeros(observed.states.shape, np.float32)
        mismatches[self._private_tokens[is_known], np.repeat(lanes, self.changes)[is_known]] = 1
        mismatches[self._reverted, unseen_lanes[is_reverted]] = -1
        # The most of them that any one other haplotype would put right.
        self.mendable = sum_along_tree(mismatches, tree, 0.0).max(0) + self.reversions

    def reverted(self, genome: int) -> np.ndarray:
        return self._reverted[self._reverted_offsets[genome] : self._reverted_offsets[genome + 1]]

    def mismatch_sites(self, genome: int) -> np.ndarray:
        """Where another known haplotype could fit better."""
        private = self._private_tokens[self.private.offsets[genome] : self.private.offsets[genome + 1]]
        return self._scheme.tree.starts[np.concatenate([private[private >= 0], self.reverted(genome)])]

    def private_names(self) -> list[str]:
        substitutions, deletions = (
            describe(self.private, self._scheme.reference.sequence, kind) for kind in (SUBSTITUTION, DELETION)
        )
        return [
            (f"{substituted},del:" + deleted.replace(",", ",del:")).lstrip(",") if deleted else substituted
            for substituted, deleted in zip(substitutions, deletions, strict=True)
        ]

    def clusters(self, genome: int, window: int, size: int) -> list["Stretch"]:
        """Where more than `size` private substitutions fall within a window."""
        events = self.private[genome]
        sites = events[events[:, KIND] == SUBSTITUTION, START].tolist()
        clusters: list[Stretch] = []
        for first, last in zip(sites, sites[size:], strict=False):
            if last - first < window:
                start = clusters.pop().start if clusters and clusters[-1].end > first else first + 1
                clusters.append(Stretch(start, last + 1))
        return clusters

    def backfill(self, genome: int) -> list["Stretch"]:
        """Stretches of pure reference where the haplotype has changes, if there is more than a stray reversion."""
        tree, events, reverted = self._scheme.tree, self._genomes[genome], self.reverted(genome)
        sites, ends = tree.starts[reverted].tolist(), tree.ends[reverted].tolist()
        changes_before = np.searchsorted(events[events[:, KIND] <= DELETION, START], sites).tolist()
        stretches: list[Stretch] = []
        is_run = False
        for index, site in enumerate(sites):
            if (
                index
                and changes_before[index] == changes_before[index - 1]
                and site - sites[index - 1] < _BACKFILL_REACH
            ):
                stretches[-1] = Stretch(stretches[-1].start, ends[index])
                is_run |= site - sites[index - 1] >= _BACKFILL_SPAN
            else:
                stretches.append(Stretch(site + 1, ends[index]))
        return stretches if is_run or len(stretches) >= _BACKFILL_REVERSIONS else []


class Stretch(NamedTuple):
    start: int  # 1-based and inclusive
    end: int

    def __str__(self) -> str:
        return f"{self.start}-{self.end}" if self.end > self.start else str(self.start)
