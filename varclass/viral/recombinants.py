"""Recombinants: two haplotypes in two stretches that fit far better than any one."""

import math
from typing import NamedTuple

import numpy as np

from varclass.compiled import compiled, wide
from varclass.vectors import LANES, load, maximum, spread, store, where_above
from varclass.viral.readout import SEEN, best_haplotypes, sum_along_tree, unit_evidence
from varclass.viral.residue import Residue
from varclass.viral.scheme import Scheme, Tree

_MIN_GAIN = 3.0  # mismatches fewer than the best single haplotype has
_MIN_SEEN = 1  # on each side, changes that only its own parent has: reference bases alone may be backfill
_MIN_SUPPORT = 3.0
_CUTS = LANES - 1  # the last lane is the whole genome
_PRIOR_WEIGHT = 0.05


class Recombination(NamedTuple):
    left: int  # haplotypes
    right: int
    start: int  # 1-based: the last site that speaks for the left parent
    end: int  # the first that speaks for the right one
    gain: float


def suspects(residue: Residue, tree: Tree) -> set[int]:
    """The genomes of a batch with enough mismatches that some one other haplotype would put right."""
    counts = enumerate(zip(residue.known, residue.reversions, strict=True))
    genomes = [genome for genome, (known, lost) in counts if known >= _MIN_SEEN and known + lost >= _MIN_GAIN]
    if not genomes:
        return set()
    # Whole vectors are quicker than part of one.
    mismatches = np.zeros((len(tree.keys), math.ceil(len(genomes) / LANES) * LANES), np.float32)
    for lane, genome in enumerate(genomes):
        mismatches[residue.known_private(genome), lane], mismatches[residue.reverted(genome), lane] = 1, -1
    scores = sum_along_tree(mismatches, tree, 0.0)
    mended = scores[best_haplotypes(scores), np.arange(scores.shape[1])].tolist()
    return {one for one, gain in zip(genomes, mended, strict=False) if gain + residue.reversions[one] >= _MIN_GAIN}


def find_recombination(states: np.ndarray, residue: Residue, genome: int, scheme: Scheme) -> Recombination | None:
    tree = scheme.tree
    evidence = unit_evidence(states, tree)
    mismatches = tree.starts[np.concatenate([residue.known_private(genome), residue.reverted(genome)])]
    # Where the nearest haplotype is one of the parents, the breakpoint lies just before or after a mismatch.
    cuts = np.unique(np.concatenate([mismatches, mismatches + 1]))
    cuts = cuts[np.linspace(0, len(cuts) - 1, _CUTS).round().astype(int)]
    left, right, gain = _best_pair(evidence, cuts, scheme)
    if gain < _MIN_GAIN - 1:
        return None
    tokens, support = _support(evidence, left, right, scheme)
    if len(tokens) < 2:
        return None
    left, right, gain = _best_pair(evidence, tree.starts[tokens[[np.cumsum(support)[:-1].argmax() + 1]]], scheme)
    tokens, support = _support(evidence, left, right, scheme)
    if gain < _MIN_GAIN or len(tokens) < 2 or tree.lineages[left] == tree.lineages[right]:
        return None
    running = np.cumsum(support)[:-1]
    first, last = np.flatnonzero(running == running.max())[[0, -1]]
    seen = states[tokens] == SEEN
    for side, sign in ((slice(first + 1), 1), (slice(last + 1, None), -1)):
        if sign * support[side].sum() < _MIN_SUPPORT or np.sum(seen[side] & (sign * support[side] > 0)) < _MIN_SEEN:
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
    limits = np.append(np.resize(tree.first_from[cuts], _CUTS), len(evidence)).astype(np.float32)
    return _best_split(sum_along_tree(_before_cuts(evidence, limits[None]), tree, 0.0), tree.log_priors)


@compiled
def _before_cuts(evidence: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """A lane for each cut, with the evidence of the tokens before it."""
    before, limit = np.empty((len(evidence), LANES), np.float32), load(limits, 0, 0)
    for token in range(len(evidence)):
        store(before, token, 0, where_above(limit, token, evidence[token], 0))
    return before


@compiled
def _best_split(before: np.ndarray, log_priors: np.ndarray) -> tuple[int, int, float]:
    """Given each haplotype's score before each cut, and last its whole score: the best pair, and what it gains."""
    top_left = top_right = spread(-np.inf)
    lefts = rights = spread(0)
    single = np.float32(-np.inf)
    for node in range(len(before)):
        part, whole, prior = load(before, node, 0), before[node, _CUTS], _PRIOR_WEIGHT * log_priors[node]
        left, right = part + prior, whole - part + prior
        lefts, rights = where_above(left, top_left, node, lefts), where_above(right, top_right, node, rights)
        top_left, top_right, single = maximum(left, top_left), maximum(right, top_right), max(single, whole)
    by_cut = np.empty((3, LANES), np.float32)
    for row, vector in enumerate((top_left + top_right, lefts, rights)):
        store(by_cut, row, 0, vector)
    cut = by_cut[0, :_CUTS].argmax()
    first, second = wide(by_cut[1, cut]), wide(by_cut[2, cut])
    return first, second, float(before[first, cut] + before[second, _CUTS] - before[second, cut] - single)
