"""From haplotype scores to a call: the deepest lineage that is probable enough, and that the genome gives cause for."""

import math
from typing import NamedTuple

import numpy as np

from varclass.genome.lineages import NO_PARENT
from varclass.jit.compiled import compiled, wide
from varclass.lineage.readout import ABSENT, SEEN, UNKNOWN, Observed, best_haplotypes
from varclass.lineage.scheme.scheme import Scheme, Tree, mark_contrast

RANKED = 4
NO_CALL = -1
_NEGLIGIBLE = 16.0  # in log probability below the best haplotype
_ROUNDING = 1e-9  # a sum of probabilities may fall this far short of 1


class Calls(NamedTuple):
    """By genome. A lineage's confidence includes its descendants; its probability doesn't."""

    lineages: np.ndarray  # or NO_CALL
    confidences: np.ndarray  # for NO_CALL, the best root's
    haplotypes: np.ndarray  # the best of the called lineage's own
    defining_sites: np.ndarray  # how many changes set the called lineage apart from its parent
    defining_read: np.ndarray  # at how many of those the genome was read
    ranked: np.ndarray  # (B, RANKED) the likeliest lineages, padded with NO_CALL
    probabilities: np.ndarray  # (B, RANKED)
    nearest: np.ndarray  # the best haplotype of all


class _Lineages(NamedTuple):
    parents: np.ndarray
    founders: np.ndarray  # haplotypes


class _Contenders(NamedTuple):
    """Each genome's haplotypes that aren't negligible."""

    haplotypes: np.ndarray  # (B, H) of which a row's first `counts` are filled
    weights: np.ndarray  # (B, H) their probabilities, not yet normalised
    counts: np.ndarray  # (B)
    nearest: np.ndarray  # (B) the best of them


class _Tally(NamedTuple):
    """One genome's probabilities, by lineage. Few aren't zero, so one tally is cleared and used again."""

    own: np.ndarray
    with_descendants: np.ndarray
    listed: np.ndarray  # room to list the lineages that aren't zero


class Caller:
    def __init__(self, scheme: Scheme, temperature: float, min_confidence: float) -> None:
        self._tree, self._temperature, self._min_confidence = scheme.tree, float(temperature), float(min_confidence)
        self._lineages = _Lineages(scheme.hierarchy.parents, np.array([facts.founder for facts in scheme.facts]))

    def __call__(self, observed: Observed, scores: np.ndarray) -> Calls:
        contenders = _contenders(scores, best_haplotypes(scores), self._temperature)
        return _call(contenders, observed.states, self._tree, self._lineages, self._min_confidence)


@compiled
def _contenders(scores: np.ndarray, best: np.ndarray, temperature: float) -> _Contenders:
    count, lanes = scores.shape
    nodes = np.empty((lanes, count), np.int32)
    weights = np.empty((lanes, count), np.float32)
    sizes = np.zeros(lanes, np.int64)
    floors = np.empty(lanes, np.float32)
    for lane in range(lanes):
        floors[lane] = scores[best[lane], lane] - _NEGLIGIBLE * temperature
    for node in range(count):
        above = False
        for lane in range(lanes):
            above |= scores[node, lane] > floors[lane]
        for lane in range(lanes if above else 0):
            if scores[node, lane] > floors[lane]:
                nodes[lane, sizes[lane]] = node
                weights[lane, sizes[lane]] = math.exp((scores[node, lane] - floors[lane]) / temperature)
                sizes[lane] += 1
    return _Contenders(nodes, weights, sizes, best)


@compiled
def _call(contenders: _Contenders, states: np.ndarray, tree: Tree, lineages: _Lineages, min_confidence: float) -> Calls:
    """For each genome: tally the lineages, descend while confident, and climb back to one that it has evidence for."""
    calls, count = _no_calls(contenders.nearest), len(lineages.parents)
    tally = _Tally(np.zeros(count), np.zeros(count), np.empty(count, np.int64))
    marks = np.zeros(len(states), np.int8)
    for genome, size in enumerate(contenders.counts):
        haplotypes, weights = contenders.haplotypes[genome, :size], contenders.weights[genome, :size]
        likely = _tally_lineages(haplotypes, weights, tree.lineages, lineages.parents, tally)
        confident = _descend_while_confident(likely, tally.with_descendants, lineages.parents, min_confidence)
        called, sites, read = _climb_to_evidence(confident, states[:, genome], tree, lineages, marks)
        if called == NO_CALL:
            root = _likeliest_child(likely, tally.with_descendants, lineages.parents, wide(NO_PARENT))
            calls.confidences[genome] = tally.with_descendants[root]
        else:
            calls.lineages[genome], calls.confidences[genome] = called, min(tally.with_descendants[called], 1)
            calls.defining_sites[genome], calls.defining_read[genome] = sites, read
            calls.haplotypes[genome] = _heaviest(haplotypes, weights, tree.lineages, called, lineages.founders[called])
        ranked, probabilities = calls.ranked[genome], calls.probabilities[genome]
        for lineage in likely:
            _rank(ranked, probabilities, lineage, tally.own[lineage])
            tally.own[lineage] = tally.with_descendants[lineage] = 0
    return calls


@compiled
def _no_calls(nearest: np.ndarray) -> Calls:
    genomes = len(nearest)
    return Calls(
        lineages=np.full(genomes, NO_CALL, np.int64),
        confidences=np.zeros(genomes),
        haplotypes=np.zeros(genomes, np.int64),
        defining_sites=np.zeros(genomes, np.int64),
        defining_read=np.zeros(genomes, np.int64),
        ranked=np.full((genomes, RANKED), NO_CALL, np.int64),
        probabilities=np.zeros((genomes, RANKED)),
        nearest=nearest,
    )


@compiled
def _tally_lineages(
    haplotypes: np.ndarray, weights: np.ndarray, lineage_of: np.ndarray, parents: np.ndarray, tally: _Tally
) -> np.ndarray:
    """Fill an empty tally from one genome's contenders. Returns their lineages, and then those lineages' ancestors."""
    own, with_descendants, listed = tally
    total, count = 0.0, 0
    for entry in range(len(haplotypes)):
        lineage = lineage_of[haplotypes[entry]]
        if own[lineage] == 0:
            listed[count], count = lineage, count + 1
        own[lineage] += weights[entry]
        total += weights[entry]
    for lineage in listed[:count]:
        own[lineage] /= total
        ancestor = lineage
        while ancestor != NO_PARENT:
            if with_descendants[ancestor] == 0 and own[ancestor] == 0:
                listed[count], count = ancestor, count + 1
            with_descendants[ancestor] += own[lineage]
            ancestor = parents[ancestor]
    return listed[:count]


@compiled
def _descend_while_confident(
    likely: np.ndarray, confidences: np.ndarray, parents: np.ndarray, min_confidence: float
) -> int:
    """From the likeliest root through each likeliest child: the last that is confident enough, or NO_CALL."""
    deepest, child = wide(NO_CALL), _likeliest_child(likely, confidences, parents, wide(NO_PARENT))
    while child != NO_CALL and confidences[child] >= min_confidence - _ROUNDING:
        deepest, child = child, _likeliest_child(likely, confidences, parents, child)
    return deepest


@compiled
def _climb_to_evidence(
    lineage: int, states: np.ndarray, tree: Tree, lineages: _Lineages, marks: np.ndarray
) -> tuple[int, int, int]:
    """The lineage or its nearest ancestor with a defining change that was seen, or else NO_CALL.

    A root that is the reference itself needs none. Also returns its number of defining sites, and of those read.
    """
    while lineage != NO_CALL:
        parent = lineages.parents[lineage]
        parent_founder = NO_PARENT if parent == NO_PARENT else lineages.founders[parent]
        sites, read, seen = _defining_evidence(states, tree, lineages.founders[lineage], parent_founder, marks)
        if seen or (parent == NO_PARENT and not sites):
            return lineage, sites, read
        lineage = NO_CALL if parent == NO_PARENT else parent
    return NO_CALL, 0, 0


@compiled
def _heaviest(haplotypes: np.ndarray, weights: np.ndarray, lineage_of: np.ndarray, lineage: int, otherwise: int) -> int:
    """The likeliest of a lineage's own haplotypes, if any is a contender."""
    best, best_weight = otherwise, 0.0
    for entry in range(len(haplotypes)):
        if lineage_of[haplotypes[entry]] == lineage and weights[entry] > best_weight:
            best, best_weight = haplotypes[entry], weights[entry]
    return best


@compiled
def _rank(ranked: np.ndarray, probabilities: np.ndarray, lineage: int, probability: float) -> None:
    """Insert a lineage into a falling list of fixed length, if it is probable enough."""
    for place in range(len(ranked)):
        if probability > probabilities[place]:
            ranked[place], lineage = lineage, ranked[place]
            probabilities[place], probability = probability, probabilities[place]


@compiled
def _likeliest_child(likely: np.ndarray, confidences: np.ndarray, parents: np.ndarray, parent: int) -> int:
    best = NO_CALL
    for lineage in likely:
        if parents[lineage] == parent and (best == NO_CALL or confidences[lineage] > confidences[best]):
            best = lineage
    return best


@compiled
def _defining_evidence(
    states: np.ndarray, tree: Tree, founder: int, parent_founder: int, marks: np.ndarray
) -> tuple[int, int, int]:
    """How many changes set a founder apart from its parent lineage's, how many were read, and how many were seen."""
    own, inherited = mark_contrast(tree, founder, parent_founder, marks)
    sites = read = seen = 0
    for tokens, wanted in ((own, SEEN), (inherited, ABSENT)):
        for token in tokens:
            if marks[token]:
                marks[token] = 0
                sites += 1
                read += states[token] != UNKNOWN
                seen += states[token] == wanted
    return sites, read, seen
