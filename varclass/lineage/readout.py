"""The haplotype readout: from votes to a score for every haplotype.

A score is the votes of the haplotype's changes that were seen, less the penalties of those that are absent, plus its
log prior. Haplotypes are stored as differences along a tree, so all of them cost one pass over its edges. The B
genomes of a batch are the last axis of each array here, so that the pass is vector arithmetic.
"""

from typing import NamedTuple

import numpy as np

from varclass.genome.bases import GAP
from varclass.genome.changes import BASE_MASK, LENGTH_SHIFT, START_SHIFT
from varclass.genome.events import AMBIGUOUS, BASE, DELETION, END, INSERTION, KIND, START, SUBSTITUTION, Genomes
from varclass.genome.lineages import NO_PARENT
from varclass.jit.compiled import compiled, unsigned, wide
from varclass.jit.vectors import LANES, load, maximum, spread, store, where_above
from varclass.lineage.scheme.scheme import PENALTIES_PER_TILE, Tree, carried_tokens, is_deletion

UNKNOWN, ABSENT, SEEN = 0, 1, 2  # a token's state in a genome
NEW_CHANGE, NO_CHANGE = -1, -2  # an event's token if it is outside the vocabulary, or masked or no change
# The network's outputs for a token: its vote, penalties for an absent substitution and deletion in its tile, and three
# log odds, which `Doubts` describes.
VOTE, PENALTY, FALSE, FOREIGN, NONE_OF_THESE = 0, 1, 3, 4, 5
START_OUTPUTS = (6.0, 6.0, 6.0, -4.0, -4.0, -3.0)  # with these everywhere, it is a nearest-haplotype classifier
LEAST_OUTPUTS = np.array([0, 0, 0, -np.inf, -np.inf, -np.inf], np.float32)  # a seen change never counts against
_DELETION_WEIGHT = 0.5  # beside a substitution, since deletions are often miscalled


class Observed(NamedTuple):
    """A batch of genomes against the vocabulary."""

    events: np.ndarray
    offsets: np.ndarray
    tokens: np.ndarray  # (events)
    states: np.ndarray  # (V, B)


class Fit(NamedTuple):
    """Each genome against one haplotype."""

    expected: np.ndarray  # (events) whether the haplotype carries that change
    unseen_offsets: np.ndarray  # (B + 1) into `unseen`
    unseen: np.ndarray  # the haplotype's tokens that the genome doesn't show, in genome order, but no unknown one


def observe(genomes: Genomes, tree: Tree) -> Observed:
    return Observed(genomes.events, genomes.offsets, *_observe(genomes.events, genomes.offsets, tree))


@compiled
def _observe(events: np.ndarray, offsets: np.ndarray, tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    keys, ends, first_from, first_over = tree.keys, tree.ends, tree.first_from, tree.first_over
    tokens = np.full(len(events), NO_CHANGE, np.int64)
    states = np.full((len(keys), len(offsets) - 1), ABSENT, np.uint8)
    for genome in range(len(offsets) - 1):
        for row in range(offsets[genome], offsets[genome + 1]):
            kind, start, end = events[row, KIND], wide(events[row, START]), wide(events[row, END])
            if kind != SUBSTITUTION and kind != INSERTION:
                # An N, an ambiguity code or a site inside a deletion never counts as the reference.
                for token in range(first_over[start], first_from[end]):
                    # But a code does rule out a base that is not among its own.
                    is_ruled_out = kind == AMBIGUOUS and keys[token] & BASE_MASK & events[row, BASE] == 0
                    if ends[token] > start and not (is_ruled_out and keys[token] & BASE_MASK != GAP):
                        states[token, genome] = UNKNOWN
            if (kind == SUBSTITUTION or kind == DELETION) and not tree.masked[start]:
                tokens[row] = NEW_CHANGE
                for token in range(first_from[start], first_from[start + 1]):
                    if keys[token] == start << START_SHIFT | (end - start) << LENGTH_SHIFT | events[row, BASE]:
                        tokens[row] = token
        for row in range(offsets[genome], offsets[genome + 1]):
            if tokens[row] >= 0:
                states[tokens[row], genome] = SEEN
    return tokens, states


@compiled
def weigh(observed: Observed, votes: np.ndarray, penalties: np.ndarray, tree: Tree) -> np.ndarray:
    """What carrying each token is worth (V, B), given each event's vote and the penalties (slots, B)."""
    states, tokens, offsets, slots = observed.states, observed.tokens, observed.offsets, tree.slots
    evidence = np.empty(states.shape, np.float32)
    for token in range(len(states)):
        slot = unsigned(slots[token])
        for genome in range(states.shape[1]):
            evidence[token, genome] = -penalties[slot, genome] * np.float32(states[token, genome] == ABSENT)
    for genome in range(states.shape[1]):
        for row in range(offsets[genome], offsets[genome + 1]):
            if tokens[row] >= 0:
                evidence[tokens[row], genome] = votes[row]
    return evidence


@compiled
def sum_along_tree(evidence: np.ndarray, tree: Tree, prior_weight: float) -> np.ndarray:
    """Each haplotype's total over the tokens that it carries, plus its weighted log prior: (H, B)."""
    parents, offsets, tokens, signs = tree.parents, tree.edge_offsets, tree.edge_tokens, tree.edge_signs
    priors, lanes = tree.log_priors, evidence.shape[1]
    scores = np.empty((len(parents), lanes), np.float32)
    for node in range(len(parents)):
        parent = parents[node]
        step = prior_weight * (priors[node] - (0 if parent == NO_PARENT else priors[parent]))
        for lane in range(0, lanes, LANES):
            running = spread(step) if parent == NO_PARENT else load(scores, parent, lane) + step
            for edge in range(offsets[node], offsets[node + 1]):
                running += signs[unsigned(edge)] * load(evidence, tokens[unsigned(edge)], lane)
            store(scores, node, lane, running)
    return scores


@compiled
def best_haplotypes(scores: np.ndarray) -> np.ndarray:
    """The first argmax of each lane. numpy's would transpose the scores first."""
    best = np.empty((1, scores.shape[1]), np.float32)
    for lane in range(0, scores.shape[1], LANES):
        top, nodes = spread(-np.inf), spread(0)
        for node in range(len(scores)):
            score = load(scores, node, lane)
            top, nodes = maximum(score, top), where_above(score, top, node, nodes)
        store(best, 0, lane, nodes)
    return best[0].astype(np.int32)


def plain_scores(observed: Observed, tree: Tree, tiles: int, penalty: float = START_OUTPUTS[PENALTY]) -> np.ndarray:
    """Scores with the same vote for every change, and the same penalty."""
    votes = np.full(len(observed.tokens), START_OUTPUTS[VOTE], np.float32)
    penalties = np.full((PENALTIES_PER_TILE * tiles, observed.states.shape[1]), penalty, np.float32)
    return sum_along_tree(weigh(observed, votes, penalties, tree), tree, 1.0)


@compiled
def compare(observed: Observed, haplotypes: np.ndarray, tree: Tree) -> Fit:
    """Each genome against the haplotype given for it."""
    tokens, offsets, states = observed.tokens, observed.offsets, observed.states
    marks = np.zeros(len(states), np.int8)
    carried = [carried_tokens(tree, wide(haplotype), marks) for haplotype in haplotypes]
    total = 0
    for own in carried:
        total += len(own)
    expected, unseen = np.zeros(len(tokens), np.bool_), np.empty(total, np.int64)
    unseen_offsets, count = np.zeros(len(offsets), np.int64), 0
    for genome, own in enumerate(carried):
        for token in own:
            marks[token] = 1
        for row in range(offsets[genome], offsets[genome + 1]):
            if tokens[row] >= 0 and marks[tokens[row]]:
                expected[row], marks[tokens[row]] = True, 0
        lineage = tree.lineages[haplotypes[genome]]
        for row in range(tree.unknown_offsets[lineage], tree.unknown_offsets[lineage + 1]):
            marks[tree.unknown_tokens[row]] = 0
        for token in own:
            if marks[token]:
                marks[token], place = 0, count
                # An insertion sort, since few are unseen.
                while place > unseen_offsets[genome] and unseen[place - 1] > token:
                    unseen[place] = unseen[place - 1]
                    place -= 1
                unseen[place] = token
                count += 1
        unseen_offsets[genome + 1] = count
    return Fit(expected, unseen_offsets, unseen[:count])


@compiled
def unit_evidence(states: np.ndarray, tree: Tree) -> np.ndarray:
    """For one genome: +1 for a seen token and −1 for an absent one, and less for a deletion."""
    evidence = np.empty(len(states), np.float32)
    for token in range(len(states)):
        sign = np.float32(states[token] == SEEN) - np.float32(states[token] == ABSENT)
        evidence[token] = sign * np.float32(_DELETION_WEIGHT) if is_deletion(tree, token) else sign
    return evidence
