"""SNP distances within a run, its tree, and its near-identical samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from varclass.genome.bases import LETTERS
from varclass.genome.events import BASE, END, KIND, START, SUBSTITUTION, Genomes
from varclass.report.run import Specimen

NEAR_IDENTICAL = 1  # SNPs
MIN_COVERAGE = 0.83
MAX_TIPS = 300
_ROWS_AT_ONCE = 500  # of the distances, to bound the memory of the sparse products


def snp_distances(genomes: Sequence[np.ndarray], masked: np.ndarray) -> np.ndarray:
    """For each pair, the sites at which both have a plain base, and the bases differ."""
    batch = Genomes.of(genomes)
    is_masked = np.append(masked, True)[batch.events[:, START]]  # an insertion can start after the last site
    changes = batch.where((batch.events[:, KIND] == SUBSTITUTION) & ~is_masked)
    sites, site_columns = np.unique(changes.events[:, START], return_inverse=True)
    ones = np.ones(len(site_columns), np.int16)
    changed = sparse.csr_array((ones, site_columns, changes.offsets), (len(batch), len(sites)))
    alleles = sparse.csr_array(
        (ones, len(LETTERS) * site_columns + changes.events[:, BASE], changes.offsets),
        (len(batch), len(LETTERS) * len(sites)),
    )
    read = np.ones((len(sites), len(batch)), np.int16)
    for column, events in enumerate(genomes):
        for first, last in np.searchsorted(sites, events[events[:, KIND] != SUBSTITUTION][:, [START, END]]):
            read[first:last, column] = 0
    # Count each genome's changes at sites that the other has read, then take back those that both have.
    one_way = changed @ read
    distances = one_way + one_way.T
    for start in range(0, len(batch), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        distances[rows] -= (changed[rows] @ changed.T + alleles[rows] @ alleles.T).toarray()
    return distances


class Relatedness:
    """Only well covered genomes are compared: one with little read is near to everything."""

    def __init__(self, specimens: Sequence[Specimen], masked: np.ndarray) -> None:
        self.compared = [one for one in specimens if one.result.coverage >= MIN_COVERAGE]
        distances = snp_distances([one.events for one in self.compared], masked)
        _, components = connected_components(sparse.csr_array(distances <= NEAR_IDENTICAL), directed=False)
        sizes = np.bincount(components)
        self.groups = [
            [self.compared[index] for index in np.flatnonzero(components == one)] for one in np.flatnonzero(sizes > 1)
        ]
        self.group_of = {one.number: group for group, members in enumerate(self.groups, start=1) for one in members}
        chosen = self._choose_tips()
        self.tips, self.distances = [self.compared[index] for index in chosen], distances[np.ix_(chosen, chosen)]

    def _choose_tips(self) -> np.ndarray:
        """All of them or, for a large run, the first genome of each of the commonest lineages."""
        if len(self.compared) <= MAX_TIPS:
            return np.arange(len(self.compared))
        _, firsts, counts = np.unique(
            [one.result.lineage for one in self.compared], return_index=True, return_counts=True
        )
        return np.sort(firsts[np.argsort(-counts, kind="stable")[:MAX_TIPS]])

    def tree(self) -> Any:
        """A neighbour-joining tree whose tips are named by their place in `tips`, or None for under three."""
        if len(self.tips) < 3:
            return None
        from skbio import DistanceMatrix
        from skbio.tree import nj

        tree = nj(DistanceMatrix(self.distances.astype(float), [str(index) for index in range(len(self.tips))]))
        return tree.root_at_midpoint() if self.distances.any() else tree
