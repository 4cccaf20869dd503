"""From haplotype scores to a call: the deepest lineage that is probable enough, and that the genome gives cause for."""

import math
from typing import NamedTuple

import numpy as np

from varclass.genome.lineages import NO_PARENT
from varclass.jit.compiled import compiled, wide
from varclass.lineage.child_evidence import Evidence, evidence_for
from varclass.lineage.doubts import Doubts
from varclass.lineage.readout import Observed, best_haplotypes
from varclass.lineage.scheme.definitions import Definitions, definitions_of
from varclass.lineage.scheme.scheme import Scheme, Tree
from varclass.lineage.thresholds import CHOSEN, Thresholds

RANKED = 4
NO_CALL = -1
_NEGLIGIBLE = 16.0  # in log probability below the best haplotype
_REFUTED_SHARE = 0.05  # of a refuted root's weight, which goes to none of these: a new recombinant may resemble it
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
    none_of_these: np.ndarray  # the probability that no lineage has


class _Rules(NamedTuple):
    parents: np.ndarray  # by lineage, as the next three are
    subtree_ends: np.ndarray
    founders: np.ndarray  # haplotypes
    is_withdrawn: np.ndarray
    definitions: Definitions
    min_confidence: float
    seen_per_absent: float


class _Genome(NamedTuple):
    haplotypes: np.ndarray  # its contenders
    weights: np.ndarray
    states: np.ndarray  # (V)
    is_suspect: np.ndarray  # (tiles)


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
    def __init__(
        self, scheme: Scheme, temperature: float, min_confidence: float, thresholds: Thresholds = CHOSEN
    ) -> None:
        self._tree, self._temperature, self._thresholds = scheme.tree, float(temperature), thresholds
        self._rules = _Rules(
            scheme.hierarchy.parents,
            scheme.hierarchy.subtree_ends,
            np.array([facts.founder for facts in scheme.facts]),
            np.array([bool(facts.replaced_by) for facts in scheme.facts]),
            definitions_of(scheme),
            float(min_confidence),
            float(thresholds.seen_per_absent),
        )

    def __call__(self, observed: Observed, scores: np.ndarray, doubts: Doubts) -> Calls:
        contenders = _contenders(scores, best_haplotypes(scores), self._temperature)
        is_suspect, none = doubts.false >= self._thresholds.sure, doubts.none_of_these.astype(np.float64)
        known = (1 - none) / (1 - none + self._thresholds.unknown_odds * none)
        return _call(contenders, observed.states, is_suspect, known.clip(min=_ROUNDING), self._tree, self._rules)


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
def _call(
    contenders: _Contenders, states: np.ndarray, is_suspect: np.ndarray, known: np.ndarray, tree: Tree, rules: _Rules
) -> Calls:
    """For each genome: tally the lineages, descend while confident, and climb back to one that it has evidence for.

    The lineages share `known` between them: the rest is the probability of none of these.
    """
    calls, count = _no_calls(contenders.nearest), len(rules.parents)
    tally = _Tally(np.zeros(count), np.zeros(count), np.empty(count, np.int64))
    marks = np.zeros(len(states), np.int8)
    for lane, size in enumerate(contenders.counts):
        haplotypes, weights = contenders.haplotypes[lane, :size], contenders.weights[lane, :size]
        genome = _Genome(haplotypes, weights, states[:, lane], is_suspect[lane])
        while True:
            likely = _tally_lineages(haplotypes, weights, known[lane], tree.lineages, rules.parents, tally)
            confident = _descend_while_confident(likely, tally.with_descendants, rules.parents, rules.min_confidence)
            called, evidence = _climb_to_evidence(confident, genome, tree, rules, marks)
            root = _likeliest_child(likely, tally.with_descendants, rules.parents, wide(NO_PARENT))
            # A recombinant has no parent to fall back on. If the genome refutes it, the other roots get their turn.
            if called != NO_CALL or not _refutes(evidence, rules):
                break
            dropped, left = _drop_lineages(root, rules.subtree_ends[root], genome, tree.lineages)
            known[lane] *= left / (left + _REFUTED_SHARE * dropped)
            if not left:
                break
            _clear(tally, likely)
        calls.none_of_these[lane] = 1 - known[lane]
        if called == NO_CALL:
            calls.confidences[lane] = tally.with_descendants[root]
        else:
            calls.lineages[lane], calls.confidences[lane] = called, min(tally.with_descendants[called], 1)
            calls.defining_sites[lane], calls.defining_read[lane] = evidence.sites, evidence.read
            calls.haplotypes[lane] = _heaviest(genome, tree.lineages, called, called + 1, rules.founders[called])
        for lineage in likely:
            _rank(calls.ranked[lane], calls.probabilities[lane], lineage, tally.own[lineage])
        _clear(tally, likely)
    return calls


@compiled
def _clear(tally: _Tally, likely: np.ndarray) -> None:
    for lineage in likely:
        tally.own[lineage] = tally.with_descendants[lineage] = 0


@compiled
def _drop_lineages(first: int, end: int, genome: _Genome, lineage_of: np.ndarray) -> tuple[float, float]:
    """Take a run of lineages out of the genome's contenders. Returns their weight, and the weight that is left."""
    dropped = left = 0.0
    for entry, haplotype in enumerate(genome.haplotypes):
        if first <= lineage_of[haplotype] < end:
            dropped, genome.weights[entry] = dropped + genome.weights[entry], 0
        left += genome.weights[entry]
    return dropped, left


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
        none_of_these=np.zeros(genomes),
    )


@compiled
def _tally_lineages(
    haplotypes: np.ndarray,
    weights: np.ndarray,
    known: float,
    lineage_of: np.ndarray,
    parents: np.ndarray,
    tally: _Tally,
) -> np.ndarray:
    """Fill an empty tally from one genome's contenders. Returns their lineages, and then those lineages' ancestors."""
    own, with_descendants, listed = tally
    total, count = 0.0, 0
    for entry in range(len(haplotypes)):
        lineage = lineage_of[haplotypes[entry]]
        if own[lineage] == 0 and weights[entry] > 0:
            listed[count], count = lineage, count + 1
        own[lineage] += weights[entry]
        total += weights[entry]
    for lineage in listed[:count]:
        own[lineage] *= known / total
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
    lineage: int, genome: _Genome, tree: Tree, rules: _Rules, marks: np.ndarray
) -> tuple[int, Evidence]:
    """The lineage or its nearest ancestor that the genome shows and doesn't refute, or else NO_CALL.

    A root that is the reference itself has nothing to show. Also returns the evidence on the last one tried.
    """
    evidence = Evidence(0, 0, 0, 0, 0)
    while lineage != NO_CALL:
        parent = rules.parents[lineage]
        best = _heaviest(genome, tree.lineages, lineage, rules.subtree_ends[lineage], rules.founders[lineage])
        evidence = evidence_for(lineage, best, genome.states, genome.is_suspect, rules.definitions, tree, marks)
        is_shown = evidence.seen > 0 or (parent == NO_PARENT and not evidence.sites)
        if is_shown and not _refutes(evidence, rules) and not rules.is_withdrawn[lineage]:
            break
        lineage = NO_CALL if parent == NO_PARENT else parent
    return lineage, evidence


@compiled
def _refutes(evidence: Evidence, rules: _Rules) -> bool:
    return evidence.own_absent > 0 and evidence.own_seen <= rules.seen_per_absent * evidence.own_absent


@compiled
def _heaviest(genome: _Genome, lineage_of: np.ndarray, first: int, end: int, otherwise: int) -> int:
    """The likeliest haplotype of a run of lineages, if any is a contender."""
    best, best_weight = otherwise, 0.0
    for entry, haplotype in enumerate(genome.haplotypes):
        if first <= lineage_of[haplotype] < end and genome.weights[entry] > best_weight:
            best, best_weight = haplotype, genome.weights[entry]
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
