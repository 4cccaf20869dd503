"""Hiding lineages from the scheme while one genome is scored, as the newest always are from a model in the field.

The right answer is then the hidden lineage's parent or, if it was a root, none of these.
"""

import numpy as np

from varclass.genome.lineages import NO_PARENT
from varclass.jit.compiled import compiled
from varclass.lineage.readout import NEW_CHANGE, Observed
from varclass.lineage.scheme.scheme import Scheme

HIDDEN_SCORE = -1e4
_HIDDEN_SHARE = 0.05  # of genomes
_PARENT_TOO = 0.3  # how often the lineage above is hidden as well, and so on
_LARGEST_HIDDEN = 0.5  # of the prior: there must be a scheme left


class Hider:
    def __init__(self, scheme: Scheme) -> None:
        self._parents, self._ends = scheme.hierarchy.parents, scheme.hierarchy.subtree_ends
        self._may_hide = scheme.lineage_shares <= _LARGEST_HIDDEN
        self._first_carriers, self._last_carriers = _carrier_ranges(scheme)

    def choose(self, lineages: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Each genome's run of hidden lineages (2, B), mostly empty, and its true lineage then, or NO_PARENT."""
        top = np.full(len(lineages), NO_PARENT)
        truths, climbing = lineages.copy(), rng.random(len(lineages)) < _HIDDEN_SHARE
        while (climbing := climbing & (truths != NO_PARENT) & self._may_hide[truths]).any():
            top[climbing], truths[climbing] = truths[climbing], self._parents[truths[climbing]]
            climbing &= rng.random(len(lineages)) < _PARENT_TOO
        return np.stack([top, self._ends[top]]) * (top != NO_PARENT), truths

    def forget_changes(self, observed: Observed, lanes: np.ndarray, hidden: np.ndarray) -> None:
        """A change that only hidden lineages have is outside the vocabulary."""
        known = np.flatnonzero(observed.tokens >= 0)
        tokens, (first, end) = observed.tokens[known], hidden[:, lanes[known]]
        is_forgotten = (first <= self._first_carriers[tokens]) & (self._last_carriers[tokens] < end)
        observed.tokens[known[is_forgotten]] = NEW_CHANGE


def _carrier_ranges(scheme: Scheme) -> tuple[np.ndarray, np.ndarray]:
    """For each token, the lowest and the highest lineage at or below a haplotype that gained it."""
    stored = scheme.haplotypes
    lowest, highest = stored.lineages.tolist(), stored.lineages.tolist()
    for child, parent in reversed(list(enumerate(stored.parents.tolist()))):
        if parent != NO_PARENT:
            lowest[parent], highest[parent] = min(lowest[parent], lowest[child]), max(highest[parent], highest[child])
    gains = stored.edge_signs > 0
    owners = np.repeat(np.arange(len(lowest)), np.diff(stored.edge_offsets))[gains]
    first, last = np.full(len(stored.keys), len(scheme.facts)), np.zeros(len(stored.keys), np.int64)
    np.minimum.at(first, stored.edge_tokens[gains], np.array(lowest)[owners])
    np.maximum.at(last, stored.edge_tokens[gains], np.array(highest)[owners])
    return first, last


@compiled
def hide(
    scores: np.ndarray, lineages: np.ndarray, hidden: np.ndarray, own: np.ndarray, own_shifts: np.ndarray
) -> np.ndarray:
    """Take out of the scores (H, B), in place, each genome's hidden lineages and its own part of the prior."""
    lanes = np.flatnonzero(hidden[1])
    for node, lineage in enumerate(lineages):
        for lane in lanes:
            if hidden[0, lane] <= lineage < hidden[1, lane]:
                scores[node, lane] = HIDDEN_SCORE
    for genome, haplotype in enumerate(own):
        scores[haplotype, genome] += own_shifts[genome]
    return scores
