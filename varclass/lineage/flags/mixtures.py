"""Mixtures: ambiguity codes that two lineages explain between them."""

from typing import NamedTuple

import numpy as np

from varclass.genome.bases import GAP
from varclass.genome.changes import BASE_MASK
from varclass.genome.events import AMBIGUOUS, BASE, KIND, START
from varclass.genome.lineages import NO_PARENT
from varclass.jit.compiled import compiled, wide
from varclass.lineage.readout import UNKNOWN, best_haplotypes, sum_along_tree, unit_evidence
from varclass.lineage.scheme.scheme import Tree, contrast

MIN_MIXED_SITES = 4
_MIN_MIXED_SHARE = 0.4  # of the sites at which the two differ
_MIN_EXPLAINED_SHARE = 0.3  # of the genome's ambiguity codes
_PRIOR_WEIGHT = 0.1
_MAJOR_WEIGHT, _MINOR_WEIGHT = 1.2, 0.4  # of a plain site: a consensus often hides the minor lineage, seldom the major


class Mixture(NamedTuple):
    major: int  # haplotypes
    minor: int
    sites: int


@compiled
def find_mixture(events: np.ndarray, states: np.ndarray, nearest: int, tree: Tree) -> Mixture | None:
    mixed, ambiguous = _mixed_tokens(events, tree)
    if len(mixed) < MIN_MIXED_SITES:
        return None
    plain = unit_evidence(states, tree)
    # The nearest haplotype may lie between the two, so each is chosen in turn to suit the other.
    minor = _partner(nearest, _MINOR_WEIGHT, plain, mixed, tree)
    major = _partner(minor, _MAJOR_WEIGHT, plain, mixed, tree)
    minor = _partner(major, _MINOR_WEIGHT, plain, mixed, tree)
    explained, unmixed = _differing_sites(contrast(tree, major, minor), mixed, states, tree)
    needed = max(MIN_MIXED_SITES, _MIN_MIXED_SHARE * (explained + unmixed), _MIN_EXPLAINED_SHARE * ambiguous)
    if explained < needed or tree.lineages[major] == tree.lineages[minor]:
        return None
    return Mixture(major, minor, explained)


@compiled
def _differing_sites(differs: np.ndarray, mixed: np.ndarray, states: np.ndarray, tree: Tree) -> tuple[int, int]:
    """Of the substitutions in which two haplotypes differ: how many sites show both bases, and how many only one."""
    explained, unmixed, last_site = 0, 0, -1
    for token in mixed:
        if differs[token] and tree.starts[token] != last_site:
            explained, last_site = explained + 1, tree.starts[token]
    for token in range(len(differs)):
        if differs[token] and states[token] != UNKNOWN and tree.keys[token] & BASE_MASK != GAP:
            unmixed += 1
    return explained, unmixed


@compiled
def _mixed_tokens(events: np.ndarray, tree: Tree) -> tuple[np.ndarray, int]:
    """The substitutions that the genome's ambiguity codes allow, and how many codes it has."""
    mixed, count, ambiguous = np.empty(len(tree.keys), np.int64), 0, 0
    for row in range(len(events)):
        if events[row, KIND] == AMBIGUOUS:
            ambiguous += 1
            for token in range(tree.first_from[events[row, START]], tree.first_from[events[row, START] + 1]):
                if tree.keys[token] & BASE_MASK & events[row, BASE]:
                    mixed[count], count = token, count + 1
    return mixed[:count], ambiguous


@compiled
def _partner(haplotype: int, weight: float, plain: np.ndarray, mixed: np.ndarray, tree: Tree) -> int:
    """The haplotype that best supplies the other base of each code."""
    carried, evidence = contrast(tree, haplotype, wide(NO_PARENT)), np.empty((len(plain), 1), np.float32)
    for token in range(len(plain)):
        evidence[token, 0] = plain[token] * np.float32(weight)
    for token in mixed:
        evidence[token, 0] = -1 if carried[token] else 1
    return wide(best_haplotypes(sum_along_tree(evidence, tree, _PRIOR_WEIGHT))[0])
