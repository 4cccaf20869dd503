"""Mixtures: ambiguity codes that two lineages explain between them."""

from typing import NamedTuple

import numpy as np

from varclass.genome.bases import GAP
from varclass.genome.events import AMBIGUOUS, BASE, KIND, START
from varclass.viral.changes import key_bases
from varclass.viral.readout import UNKNOWN, sum_along_tree, unit_evidence
from varclass.viral.scheme import Scheme

MIN_MIXED_SITES = 4
_MIN_MIXED_SHARE = 0.4  # of the sites at which the two differ
_MIN_EXPLAINED_SHARE = 0.3  # of the genome's ambiguity codes
_PRIOR_WEIGHT = 0.1
_MAJOR_WEIGHT, _MINOR_WEIGHT = 1.2, 0.4  # of a plain site: a consensus often hides the minor lineage, seldom the major


class Mixture(NamedTuple):
    major: int  # haplotypes
    minor: int
    sites: int


def find_mixture(events: np.ndarray, states: np.ndarray, nearest: int, scheme: Scheme) -> Mixture | None:
    tree, ambiguous = scheme.tree, events[events[:, KIND] == AMBIGUOUS]
    codes = np.zeros(len(scheme.reference), np.uint8)
    codes[ambiguous[:, START]] = ambiguous[:, BASE]
    bases = key_bases(tree.keys)
    mixed = np.flatnonzero(codes[tree.starts] & bases)
    if len(mixed) < MIN_MIXED_SITES:
        return None
    plain = unit_evidence(states, tree)

    def partner(haplotype: int, weight: float) -> int:
        """The haplotype that best supplies the other base of each code."""
        evidence = plain * np.float32(weight)
        carried = set(scheme.tokens_of(haplotype).tolist())
        evidence[mixed] = [-1 if token in carried else 1 for token in mixed.tolist()]
        return int(sum_along_tree(evidence.reshape(-1, 1), tree, _PRIOR_WEIGHT).argmax())

    major = partner(partner(nearest, _MINOR_WEIGHT), _MAJOR_WEIGHT)
    minor = partner(major, _MINOR_WEIGHT)
    differing = np.setxor1d(scheme.tokens_of(major), scheme.tokens_of(minor), assume_unique=True)
    explained = len(np.unique(tree.starts[np.intersect1d(differing, mixed)]))
    unmixed = np.count_nonzero((states[differing] != UNKNOWN) & (bases[differing] != GAP))
    needed = max(MIN_MIXED_SITES, _MIN_MIXED_SHARE * (explained + unmixed), _MIN_EXPLAINED_SHARE * len(ambiguous))
    if explained < needed or tree.lineages[major] == tree.lineages[minor]:
        return None
    return Mixture(major, minor, explained)
