"""A first look at each genome, with equal votes: its nearest haplotype, and a donor for what that leaves unexplained.

If some stretches came from another genome, by contamination or by recombination, the donor is that genome's haplotype.
If none did, it is a common haplotype that explains little.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from varclass.genome.changes import BASE_MASK
from varclass.genome.events import AMBIGUOUS, BASE, KIND, START
from varclass.jit.compiled import compiled
from varclass.lineage.readout import (
    ABSENT,
    SEEN,
    Fit,
    Observed,
    best_haplotypes,
    compare,
    plain_scores,
    sum_along_tree,
)
from varclass.lineage.scheme.scheme import PENALTIES_PER_TILE, Scheme, Tree, is_deletion

# In log odds. A site that shares a tile with a mismatch may lie outside the donor's stretch, so it counts for less.
_MISMATCH, _NEARBY = 6.0, 2.0
# Less than a vote: backfill takes changes away wholesale, and a genome that has lost half is still of its lineage.
FIRST_LOOK_PENALTY = 4.0


class Neighbours(NamedTuple):
    nearest: np.ndarray  # (B)
    fit: Fit  # against those
    donors: np.ndarray  # (B)


def find_neighbours(
    observed: Observed,
    scheme: Scheme,
    hide: Callable[[np.ndarray], np.ndarray] = lambda scores: scores,
    penalty: float = FIRST_LOOK_PENALTY,
) -> Neighbours:
    """`hide` lets training take haplotypes out of the scores (H, B)."""
    tree = scheme.tree
    nearest = best_haplotypes(hide(plain_scores(observed, tree, scheme.tiles, penalty)))
    fit = compare(observed, nearest, tree)
    donor_scores = sum_along_tree(_donor_evidence(observed, fit, tree, scheme.tiles), tree, 1.0)
    return Neighbours(nearest, fit, best_haplotypes(hide(donor_scores)))


@compiled
def _donor_evidence(observed: Observed, fit: Fit, tree: Tree, tiles: int) -> np.ndarray:
    """What carrying each token is worth to a donor: (V, B)."""
    events, offsets, tokens, states = observed
    evidence, has_mismatch = np.zeros(states.shape, np.float32), np.zeros(tiles, np.bool_)
    tile_offsets = np.searchsorted(tree.slots // PENALTIES_PER_TILE, np.arange(tiles + 1))
    for genome in range(len(offsets) - 1):
        for row in range(offsets[genome], offsets[genome + 1]):
            if tokens[row] >= 0 and not fit.expected[row]:
                evidence[tokens[row], genome] = _MISMATCH
                has_mismatch[tree.slots[tokens[row]] // PENALTIES_PER_TILE] = True
            elif events[row, KIND] == AMBIGUOUS:
                for token in range(tree.first_from[events[row, START]], tree.first_from[events[row, START] + 1]):
                    if tree.keys[token] & BASE_MASK & events[row, BASE]:
                        evidence[token, genome] = _MISMATCH
        for token in fit.unseen[fit.unseen_offsets[genome] : fit.unseen_offsets[genome + 1]]:
            # If the nearest haplotype supplies one base of a code, the donor must supply the other.
            if (states[token, genome] == ABSENT and not is_deletion(tree, token)) or evidence[token, genome]:
                evidence[token, genome] = -_MISMATCH
                has_mismatch[tree.slots[token] // PENALTIES_PER_TILE] = True
        for tile in range(tiles):
            for token in range(tile_offsets[tile], tile_offsets[tile + 1] if has_mismatch[tile] else 0):
                if not evidence[token, genome]:
                    state = states[token, genome]
                    evidence[token, genome] = _NEARBY * (np.float32(state == SEEN) - np.float32(state == ABSENT))
            has_mismatch[tile] = False
    return evidence
