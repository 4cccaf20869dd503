"""Recombinants: two haplotypes in two stretches that fit far better than any one."""

import math
from typing import NamedTuple

import numpy as np

from varclass.jit.compiled import compiled, wide
from varclass.jit.vectors import LANES, load, maximum, spread, store, where_above
from varclass.lineage.flags.private_changes import PrivateChanges
from varclass.lineage.readout import SEEN, best_haplotypes, sum_along_tree, unit_evidence
from varclass.lineage.scheme.scheme import Tree, contrast

_MIN_GAIN = 3.0  # mismatches fewer than the best single haplotype has
_MIN_SEEN = 1  # on each side, changes that only its own parent has: reference bases alone may be backfill
_MIN_SUPPORT = 3.0  # on each side, how far the evidence must favour its own parent
_MIN_ROUGH_GAIN = 2.0  # at the breakpoints first tried, which may all be a little off
_PRIOR_WEIGHT = 0.05
# One vector scores them all: a lane for each breakpoint, and one more for the whole genome.
_BREAKPOINTS_TRIED = 15
_WHOLE_GENOME_LANE = _BREAKPOINTS_TRIED
assert _WHOLE_GENOME_LANE < LANES


class Recombination(NamedTuple):
    left: int  # haplotypes
    right: int
    start: int  # 1-based: the last site that speaks for the left parent
    end: int  # the first that speaks for the right one
    gain: float


def suspects(private: PrivateChanges, tree: Tree) -> set[int]:
    """The genomes of a batch with enough mismatches that some one other haplotype would put right."""
    counts = enumerate(zip(private.known, private.reversions, strict=True))
    genomes = [genome for genome, (known, lost) in counts if known >= _MIN_SEEN and known + lost >= _MIN_GAIN]
    if not genomes:
        return set()
    # Whole vectors are quicker than part of one.
    mismatches = np.zeros((len(tree.keys), math.ceil(len(genomes) / LANES) * LANES), np.float32)
    for lane, genome in enumerate(genomes):
        mismatches[private.known_tokens(genome), lane], mismatches[private.reverted_tokens(genome), lane] = 1, -1
    scores = sum_along_tree(mismatches, tree, 0.0)
    mended = scores[best_haplotypes(scores), np.arange(scores.shape[1])].tolist()
    return {one for one, gain in zip(genomes, mended, strict=False) if gain + private.reversions[one] >= _MIN_GAIN}


def find_recombination(states: np.ndarray, private: PrivateChanges, genome: int, tree: Tree) -> Recombination | None:
    mismatches = tree.starts[np.concatenate([private.known_tokens(genome), private.reverted_tokens(genome)])]
    # Where the nearest haplotype is one of the parents, the breakpoint lies just before or after a mismatch.
    sites = np.union1d(mismatches, mismatches + 1)
    return _splice(states, sites[np.linspace(0, len(sites) - 1, _BREAKPOINTS_TRIED).round().astype(int)], tree)


@compiled
def _splice(states: np.ndarray, cuts: np.ndarray, tree: Tree) -> Recombination | None:
    """Find the best pair over the cuts, and then the best pair at that pair's own breakpoint."""
    evidence = unit_evidence(states, tree)
    left, right, gain = _best_pair(evidence, cuts, tree)
    tokens, support = _support(evidence, left, right, tree)
    if gain < _MIN_ROUGH_GAIN or len(tokens) < 2:
        return None
    first, _ = _peak(support)
    left, right, gain = _best_pair(evidence, np.full(_BREAKPOINTS_TRIED, tree.starts[tokens[first + 1]]), tree)
    tokens, support = _support(evidence, left, right, tree)
    if gain < _MIN_GAIN or len(tokens) < 2 or tree.lineages[left] == tree.lineages[right]:
        return None
    first, last = _peak(support)
    left_holds = _side_holds(states, tokens[: first + 1], support[: first + 1], 1.0)
    right_holds = _side_holds(states, tokens[last + 1 :], support[last + 1 :], -1.0)
    if not (left_holds and right_holds):
        return None
    return Recombination(left, right, tree.starts[tokens[first]] + 1, tree.starts[tokens[last + 1]] + 1, gain)


@compiled
def _side_holds(states: np.ndarray, tokens: np.ndarray, support: np.ndarray, sign: float) -> bool:
    """Whether one side's tokens speak for its parent. `sign` is +1 for the left one, and −1 for the right."""
    total, seen = 0.0, 0
    for index in range(len(tokens)):
        total += sign * support[index]
        seen += states[tokens[index]] == SEEN and sign * support[index] > 0
    return total >= _MIN_SUPPORT and seen >= _MIN_SEEN


@compiled
def _support(evidence: np.ndarray, left: int, right: int, tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """The read tokens that tell two haplotypes apart, and how far each speaks for the left one."""
    signs, count = contrast(tree, left, right), 0
    tokens, support = np.empty(len(signs), np.int64), np.empty(len(signs), np.float32)
    for token in range(len(signs)):
        if signs[token] and evidence[token]:
            tokens[count], support[count], count = token, signs[token] * evidence[token], count + 1
    return tokens[:count], support[:count]


@compiled
def _peak(support: np.ndarray) -> tuple[int, int]:
    """The first and the last token after which the left parent's lead is greatest, short of the very end."""
    lead, greatest, first, last = 0.0, -np.inf, 0, 0
    for index in range(len(support) - 1):
        lead += support[index]
        if lead > greatest:
            greatest, first = lead, index
        if lead == greatest:
            last = index
    return first, last


@compiled
def _best_pair(evidence: np.ndarray, cuts: np.ndarray, tree: Tree) -> tuple[int, int, float]:
    """The left and right haplotypes that fit best at any of the cuts, and their gain over the best single one."""
    limits = np.full((1, LANES), len(evidence), np.float32)
    for lane in range(_BREAKPOINTS_TRIED):
        limits[0, lane] = tree.first_from[cuts[lane]]
    # A lane for each cut, with the evidence of the tokens before it.
    before = np.empty((len(evidence), LANES), np.float32)
    for token in range(len(evidence)):
        store(before, token, 0, where_above(load(limits, 0, 0), token, evidence[token], 0))
    return _best_split(sum_along_tree(before, tree, 0.0), tree.log_priors)


@compiled
def _best_split(before: np.ndarray, log_priors: np.ndarray) -> tuple[int, int, float]:
    """Given each haplotype's score before each cut, and last its whole score: the best pair, and what it gains."""
    top_left = top_right = spread(-np.inf)
    lefts = rights = spread(0)
    single = np.float32(-np.inf)
    for node in range(len(before)):
        part, whole, prior = load(before, node, 0), before[node, _WHOLE_GENOME_LANE], _PRIOR_WEIGHT * log_priors[node]
        left, right = part + prior, whole - part + prior
        lefts, rights = where_above(left, top_left, node, lefts), where_above(right, top_right, node, rights)
        top_left, top_right, single = maximum(left, top_left), maximum(right, top_right), max(single, whole)
    by_cut = np.empty((3, LANES), np.float32)
    for row, vector in enumerate((top_left + top_right, lefts, rights)):
        store(by_cut, row, 0, vector)
    totals, best_lefts, best_rights = by_cut[0], by_cut[1], by_cut[2]
    cut = totals[:_BREAKPOINTS_TRIED].argmax()
    first, second = wide(best_lefts[cut]), wide(best_rights[cut])
    spliced = before[first, cut] + before[second, _WHOLE_GENOME_LANE] - before[second, cut]
    return first, second, float(spliced - single)
