"""Simulated genomes: a scheme's haplotypes with private changes of their own."""

import numpy as np

from varclass.genome.bases import BASE_NUMBER, GAP
from varclass.genome.changes import LENGTH_SHIFT, START_SHIFT, events_of, key_bases, key_starts, with_changes
from varclass.genome.events import AMBIGUOUS, lay_over
from varclass.genome.reference import Reference
from varclass.lineage.scheme.scheme import Scheme
from varclass.lineage.simulate.damage import cut_to, overwrite

_MEAN_PRIVATE_CHANGES = 4.0
_RECURRING_SHARE = 0.6  # of private changes: most fall on sites that have changed elsewhere in the tree
_UNSEQUENCED_SHARE = 0.004  # at most, at each end


class Simulator:
    def __init__(self, scheme: Scheme) -> None:
        self.scheme = scheme
        self._recurring = np.cumsum(scheme.origins * (key_bases(scheme.tree.keys) != GAP))
        self._natural = np.cumsum(scheme.weights)
        self._flattened = np.cumsum(np.sqrt(scheme.weights))

    def haplotype(self, rng: np.random.Generator, natural: bool = True) -> int:
        """Draw by natural frequency, or with the rare ones given more of a chance."""
        totals = self._natural if natural else self._flattened
        return int(np.searchsorted(totals, rng.random() * totals[-1]))

    def genome(self, haplotype: int, rng: np.random.Generator, private: int | None = None) -> np.ndarray:
        tree, reference = self.scheme.tree, self.scheme.reference.sequence
        keys = tree.keys[self.scheme.tokens_of(haplotype)]
        if private is None:
            private = int(rng.geometric(1 / (1 + _MEAN_PRIVATE_CHANGES))) - 1
        recurring = rng.binomial(private, _RECURRING_SHARE) if len(tree.keys) and self._recurring[-1] else 0
        sites = rng.integers(len(reference), size=private - recurring)
        other_numbers = (BASE_NUMBER[reference[sites]] + rng.integers(1, 4, len(sites))) % 4
        bases = 1 << other_numbers
        added = sites << START_SHIFT | 1 << LENGTH_SHIFT | bases
        if recurring:
            drawn = np.searchsorted(self._recurring, rng.random(recurring) * self._recurring[-1], side="right")
            added = np.append(added, tree.keys[drawn])
        added = added[np.unique(key_starts(added), return_index=True)[1]]  # one change a site
        ends = rng.integers(int(_UNSEQUENCED_SHARE * len(reference)) + 1, size=2)
        return cut_to(events_of(with_changes(keys, added)), (ends[0], len(reference) - ends[1]), len(reference))


def spliced(left: np.ndarray, right: np.ndarray, site: int, reference: Reference) -> np.ndarray:
    return overwrite(left, right, np.array([site]), len(reference))


def mixed(
    major: np.ndarray, minor: np.ndarray, share: float, reference: Reference, rng: np.random.Generator
) -> np.ndarray:
    """The major genome, with ambiguity codes at `share` of the sites where the minor one has another base."""
    one, other = reference.sequence.copy(), reference.sequence.copy()
    lay_over(one, major)
    lay_over(other, minor)
    sites = np.flatnonzero((one != other) & (BASE_NUMBER[one] >= 0) & (BASE_NUMBER[other] >= 0))
    sites = sites[rng.random(len(sites)) < share]
    codes = np.column_stack([np.full(len(sites), AMBIGUOUS), sites, sites + 1, (one | other)[sites]]).astype(np.int32)
    return overwrite(major, codes, np.column_stack([sites, sites + 1]).ravel(), len(reference))
