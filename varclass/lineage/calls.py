"""From haplotype scores to a call: the deepest lineage that is probable enough, and that the genome gives cause for."""

import math
from typing import NamedTuple

import numpy as np

from varclass.genome.lineages import NO_PARENT
from varclass.jit.compiled import compiled, wide
from varclass.lineage.readout import ABSENT, SEEN, Observed, best_haplotypes
from varclass.lineage.scheme.scheme import Scheme, Tree, mark_contrast

RANKED = 4
NO_CALL = -1
_NEGLIGIBLE = 16.0  # in log probability below the best haplotype


class Calls(NamedTuple):
    """By genome. A lineage's confidence includes its descendants; its probability doesn't."""

    lineages: np.ndarray  # or NO_CALL
    confidences: np.ndarray  # for NO_CALL, the best root's
    haplotypes: np.ndarray  # the best of the called lineage's own
    defining: np.ndarray  # (B, 2) how many defining sites the call has, and how many of them were read
    ranked: np.ndarray  # (B, RANKED) the likeliest lineages, padded with NO_CALL
    probabilities: np.ndarray  # (B, RANKED)
    nearest: np.ndarray  # the best haplotype of all


class Caller:
    def __init__(self, scheme: Scheme, temperature: float, min_confidence: float) -> None:
        self._scheme, self._temperature, self._min_confidence = scheme, float(temperature), float(min_confidence)
        self._founders = np.array([facts.founder for facts in scheme.facts])

    def __call__(self, observed: Observed, scores: np.ndarray) -> Calls:
        nearest = best_haplotypes(scores)
        contenders = _contenders(scores, nearest, self._temperature)
        parents, tree = self._scheme.hierarchy.parents, self._scheme.tree
        return Calls(*_call(*contenders, observed.states, tree, parents, self._founders, self._min_confidence), nearest)


@compiled
def _contenders(scores: np.ndarray, best: np.ndarray, temperature: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each lane: the haplotypes that aren't negligible, their unnormalised probabilities, and their number."""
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
    return nodes, weights, sizes


@compiled
def _call(
    nodes: np.ndarray,
    weights: np.ndarray,
    sizes: np.ndarray,
    states: np.ndarray,
    tree: Tree,
    parents: np.ndarray,
    founders: np.ndarray,
    min_confidence: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    lanes, count, lineage_of = len(sizes), len(parents), tree.lineages
    lineages, confidences = np.full(lanes, NO_CALL, np.int64), np.zeros(lanes)
    haplotypes, defining = np.zeros(lanes, np.int64), np.zeros((lanes, 2), np.int64)
    ranked, probabilities = np.full((lanes, RANKED), NO_CALL, np.int64), np.zeros((lanes, RANKED))
    own, subtree, touched = np.zeros(count), np.zeros(count), np.empty(count, np.int64)
    marks = np.zeros(len(states), np.int8)
    for lane in range(lanes):
        total, used, direct = 0.0, 0, 0
        for entry in range(sizes[lane]):
            lineage = lineage_of[nodes[lane, entry]]
            if own[lineage] == 0:
                touched[direct] = lineage
                direct += 1
            own[lineage] += weights[lane, entry]
            total += weights[lane, entry]
        used = direct
        for entry in range(direct):
            lineage = touched[entry]
            probability = own[lineage] / total
            _rank(ranked[lane], probabilities[lane], lineage, probability)
            while lineage != NO_PARENT:
                if subtree[lineage] == 0 and own[lineage] == 0:
                    touched[used] = lineage
                    used += 1
                subtree[lineage] += probability
                lineage = parents[lineage]
        lineage = _likeliest_child(touched[:used], subtree, parents, wide(NO_PARENT))
        confidences[lane] = subtree[lineage]
        deepest = wide(NO_CALL)
        while lineage != NO_CALL and subtree[lineage] >= min_confidence - 1e-9:
            deepest, lineage = lineage, _likeliest_child(touched[:used], subtree, parents, lineage)
        while deepest != NO_CALL:
            parent = parents[deepest]
            sites, read, seen = _defining_evidence(
                states[:, lane], tree, founders[deepest], NO_PARENT if parent == NO_PARENT else founders[parent], marks
            )
            if seen or (parent == NO_PARENT and not sites):
                lineages[lane] = deepest
                confidences[lane] = min(subtree[deepest], 1)
                haplotypes[lane] = founders[deepest]
                defining[lane, 0], defining[lane, 1] = sites, read
                break
            deepest = parent
        heaviest = 0.0
        for entry in range(sizes[lane]):
            if lineage_of[nodes[lane, entry]] == deepest and weights[lane, entry] > heaviest:
                haplotypes[lane], heaviest = nodes[lane, entry], weights[lane, entry]
        for lineage in touched[:used]:
            own[lineage] = subtree[lineage] = 0
    return lineages, confidences, haplotypes, defining, ranked, probabilities


@compiled
def _rank(ranked: np.ndarray, probabilities: np.ndarray, lineage: int, probability: float) -> None:
    for place in range(len(ranked)):
        if probability > probabilities[place]:
            ranked[place], lineage = lineage, ranked[place]
            probabilities[place], probability = probability, probabilities[place]


@compiled
def _likeliest_child(touched: np.ndarray, subtree: np.ndarray, parents: np.ndarray, parent: int) -> int:
    best = NO_CALL
    for lineage in touched:
        if parents[lineage] == parent and (best == NO_CALL or subtree[lineage] > subtree[best]):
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
                read += states[token] != 0
                seen += states[token] == wanted
    return sites, read, seen
