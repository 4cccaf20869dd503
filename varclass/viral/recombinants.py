"""Recombinants: two haplotypes in two stretches that fit far better than any one."""

from typing import NamedTuple

import numpy as np

from varclass.compiled import compiled, wide
from varclass.viral.readout import SEEN, sum_along_tree, unit_evidence
from varclass.viral.scheme import Scheme

MIN_GAIN = 3.0  # mismatches fewer than the best single haplotype has
MIN_SEEN = 1  # on each side, changes that only its own parent has: reference bases alone may be backfill
_MIN_SUPPORT = 3.0
_CUTS = 15
_PRIOR_WEIGHT = 0.05


class Recombination(NamedTuple):
    left: int  # haplotypes
    right: int
    start: int  # 1-based: the last site that speaks for the left parent
    end: int  # the first that speaks for the right one
    gain: float


def find_recombination(states: np.ndarray, mismatches: np.ndarray, scheme: Scheme) -> Recombination | None:
    """`mismatches` are the sites at which the genome and its nearest haplotype disagree."""
    tree = scheme.tree
    evidence = unit_evidence(states, tree)
    # Where the nearest haplotype is one of the parents, the breakpoint lies just before or after a mismatch.
    cuts = np.unique(np.concatenate([mismatches, mismatches + 1]))
    cuts = cuts[np.linspace(0, len(cuts) - 1, _CUTS).round().astype(int)]
    left, right, gain = _best_pair(evidence, cuts, scheme)
    if gain < MIN_GAIN - 1:
        return None
    tokens, support = _support(evidence, left, right, scheme)
    if len(tokens) < 2:
        return None
    left, right, gain = _best_pair(evidence, tree.starts[tokens[[np.cumsum(support)[:-1].argmax() + 1]]], scheme)
    tokens, support = _support(evidence, left, right, scheme)
    if gain < MIN_GAIN or len(tokens) < 2 or tree.lineages[left] == tree.lineages[right]:
        return None
    running = np.cumsum(support)[:-1]
    first, last = np.flatnonzero(running == running.max())[[0, -1]]
    seen = states[tokens] == SEEN
    for side, sign in ((slice(first + 1), 1), (slice(last + 1, None), -1)):
        if sign * support[side].sum() < _MIN_SUPPORT or np.sum(seen[side] & (sign * support[side] > 0)) < MIN_SEEN:
            return None
    return Recombination(left, right, int(tree.starts[tokens[first]]) + 1, int(tree.starts[tokens[last + 1]]) + 1, gain)


def _support(evidence: np.ndarray, left: int, right: int, scheme: Scheme) -> tuple[np.ndarray, np.ndarray]:
    """The read tokens that tell two haplotypes apart, and how far each speaks for the left one."""
    carried = np.zeros(len(evidence), np.float32)
    carried[scheme.tokens_of(left)] += 1
    carried[scheme.tokens_of(right)] -= 1
    support = carried * evidence
    tokens = np.flatnonzero(support)
    return tokens, support[tokens]


def _best_pair(evidence: np.ndarray, cuts: np.ndarray, scheme: Scheme) -> tuple[int, int, float]:
    tree = scheme.tree
    before = _before_cuts(evidence, np.append(tree.first_from[cuts], len(evidence)))
    return _best_split(sum_along_tree(before, tree, 0.0), tree.log_priors)


@compiled
def _before_cuts(evidence: np.ndarray, limits: np.ndarray) -> np.ndarray:
    before = np.empty((len(evidence), len(limits)), np.float32)
    for token in range(len(evidence)):
        for lane in range(len(limits)):
            before[token, lane] = evidence[token] if token < limits[lane] else 0
    return before


@compiled
def _best_split(before: np.ndarray, log_priors: np.ndarray) -> tuple[int, int, float]:
    """Given each haplotype's score before each cut, and last its whole score: the best pair, and what it gains."""
    lanes = before.shape[1]
    top_left, top_right = np.full(lanes, -np.inf, np.float32), np.full(lanes, -np.inf, np.float32)
    lefts, rights = np.zeros(lanes, np.int32), np.zeros(lanes, np.int32)
    single = np.float32(-np.inf)
    for node in range(len(before)):
        whole, prior = before[node, lanes - 1], np.float32(_PRIOR_WEIGHT * log_priors[node])
        single = max(single, whole)
        for lane in range(lanes):
            left, right = before[node, lane] + prior, whole - before[node, lane] + prior
            lefts[lane] = np.int32(node) if left > top_left[lane] else lefts[lane]
            rights[lane] = np.int32(node) if right > top_right[lane] else rights[lane]
            top_left[lane], top_right[lane] = max(left, top_left[lane]), max(right, top_right[lane])
    cut = 0
    for lane in range(lanes - 1):
        if top_left[lane] + top_right[lane] > top_left[cut] + top_right[cut]:
            cut = lane
    total = before[lefts[cut], cut] + before[rights[cut], lanes - 1] - before[rights[cut], cut]
    return wide(lefts[cut]), wide(rights[cut]), float(total - single)
