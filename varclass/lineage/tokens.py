"""Genomes as the network's input: a token for each tile of the genome, then a variant k-mer for each known change.

Every token also says how its place agrees with the genome's nearest haplotype. Damage shows as a pattern in those
disagreements, whatever the lineage, so what the heads learn on common lineages holds for rare ones.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from varclass.genome.bases import GAP, N
from varclass.genome.changes import key_bases
from varclass.genome.events import AMBIGUOUS, END, KIND, MISSING, START
from varclass.jit.compiled import compiled
from varclass.lineage.readout import (
    ABSENT,
    FALSE,
    NEW_CHANGE,
    PENALTY,
    VOTE,
    Fit,
    Observed,
    compare,
    sum_along_tree,
    weigh,
)
from varclass.lineage.scheme.scheme import Scheme, Tree

_KMER_IDS = 4096

# The features. Trained models depend on their order and on their scales, which bring each to between 0 and about 3.
# Of a tile, against the nearest haplotype:
_IS_TILE = 0  # _FULL
_MISSING = 1  # the share of it that is unread, of _FULL
_FOUND = 2  # log count: the haplotype's changes that the genome shows
_REVERTED = 3  # log count: those that it was read to lack
_HIDDEN = 4  # log count: those at sites that weren't read
_PRIVATE = 5  # log count: known changes that the haplotype lacks
_FOREIGN = 6  # log count: the same, each weighted by its _COMMONNESS, as a contaminant's would be high
_NEW = 7  # log count: changes outside the vocabulary
_AMBIGUOUS = 8  # log count: ambiguity codes
_REVERTED_SHARE = 9  # reverted / (reverted + found + _SHARE_SMOOTHING), of _FULL
# Of a change in this genome:
_IS_PRIVATE = 10  # _FULL if the haplotype lacks it
_NEAR_GAP = 11  # _FULL beside an unread stretch, and half that at _GAP_HALVING_BASES from one
# Of a change in any genome:
_IS_DELETION = 12  # 1
_ORIGINS = 13  # log(1 + times that it arose in published haplotypes)
_LEARNT_ORIGINS = 14  # log(1 + times that it arose in learnt ones)
_COMMONNESS = 15  # log(1 + haplotypes in a thousand that carry it) / _COMMONNESS_DIVISOR
FEATURES = 16

_LOG_COUNTS = (_FOUND, _REVERTED, _HIDDEN, _PRIVATE, _FOREIGN, _NEW, _AMBIGUOUS)
_SAME_IN_ANY_GENOME = (_IS_DELETION, _ORIGINS, _LEARNT_ORIGINS, _COMMONNESS)
_FULL = 2
_LOG_COUNT_SCALE = 1.5  # a log count is this times log(1 + count)
_SHARE_SMOOTHING = 0.5
_GAP_HALVING_BASES = 10
_COMMONNESS_DIVISOR = 3


@dataclass(frozen=True)
class TokenSettings:
    k: int = 3
    length: int = 80  # tiles and changes together; the commonest changes beyond it take their tile's vote


class Encoded(NamedTuple):
    ids: np.ndarray  # (B, N, 2) the tile and the k-mer
    mask: np.ndarray  # (B, N)
    features: np.ndarray  # (B, N, FEATURES)
    positions: np.ndarray  # (B, N) in tiles
    places: np.ndarray  # (events) the token, of the genome's N, that casts each change's vote

    @property
    def network_inputs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        return self.ids, self.mask, self.features, self.positions


class _Tables(NamedTuple):
    kmer_ids: np.ndarray  # (V)
    ranks: np.ndarray  # (V) 0 for the rarest token
    token_features: np.ndarray  # (V, FEATURES)
    tiles: int
    budget: int  # of changes that get a token of their own


class VariantTokeniser:
    def __init__(self, scheme: Scheme, settings: TokenSettings) -> None:
        tree, tiles = scheme.tree, scheme.tiles
        # Id 0 is padding; the tiles' ids follow it, and then the k-mers'.
        self.scheme, self.vocabulary = scheme, 1 + tiles + _KMER_IDS
        token_features = np.zeros((len(tree.keys), FEATURES), np.float32)
        token_features[:, _IS_DELETION] = key_bases(tree.keys) == GAP
        token_features[:, _ORIGINS] = np.log1p(scheme.origins - scheme.learnt_origins)
        token_features[:, _LEARNT_ORIGINS] = np.log1p(scheme.learnt_origins)
        token_features[:, _COMMONNESS] = np.log1p(scheme.shares * 1000) / _COMMONNESS_DIVISOR
        ranks = np.argsort(np.argsort(scheme.shares, kind="stable"))
        kmer_ids = 1 + tiles + _hash(variant_kmers(scheme, settings.k))
        self._tables = _Tables(kmer_ids, ranks, token_features, tiles, settings.length - tiles)

    def encode(self, observed: Observed, nearest: np.ndarray) -> Encoded:
        tree = self.scheme.tree
        return _encode(observed, compare(observed, nearest, tree), tree, self._tables)

    def votes_and_penalties(
        self, observed: Observed, places: np.ndarray, outputs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Pick each event's vote, and the penalties (slots, B), from the network's outputs (B, N, outputs)."""
        lanes = np.repeat(np.arange(len(outputs)), np.diff(observed.offsets))
        penalties = outputs[:, : self.scheme.tiles, PENALTY:FALSE].reshape(len(outputs), -1)
        return outputs[lanes, places, VOTE], np.ascontiguousarray(penalties.T)

    def scores(self, observed: Observed, places: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        tree = self.scheme.tree
        return sum_along_tree(weigh(observed, *self.votes_and_penalties(observed, places, outputs), tree), tree, 1.0)


def variant_kmers(scheme: Scheme, k: int) -> np.ndarray:
    """Each token's k-mer (V, k): its new base or gap between reference flanks, which no neighbouring change alters."""
    tree, left = scheme.tree, k // 2
    padded = np.pad(scheme.reference.sequence, k, constant_values=N)
    before = padded[k + tree.starts[:, None] + np.arange(-left, 0)]
    after = padded[k + tree.ends[:, None] + np.arange(k - 1 - left)]
    return np.column_stack([before, key_bases(tree.keys), after]).astype(np.uint8)


def _hash(kmers: np.ndarray) -> np.ndarray:
    """Hashed ids need no table, so a model can learn new changes without changing shape."""
    hashes = np.zeros(len(kmers), np.int64)
    for column in kmers.T:
        hashes = (hashes * 1_000_003 + column) % 2_147_483_647
    return hashes % _KMER_IDS


@compiled
def _encode(observed: Observed, fit: Fit, tree: Tree, tables: _Tables) -> Encoded:
    genomes, size = len(observed.offsets) - 1, tables.tiles + tables.budget
    encoded = Encoded(
        ids=np.zeros((genomes, size, 2), np.int64),
        mask=np.zeros((genomes, size), np.bool_),
        features=np.zeros((genomes, size, FEATURES), np.float32),
        positions=np.zeros((genomes, size), np.float32),
        places=np.zeros(len(observed.events), np.int64),
    )
    _count_by_tile(observed, fit, tree, tables, encoded.features)
    _finish_tiles(tables.tiles, encoded)
    _add_changes(observed, fit.expected, len(tree.masked), tables, encoded)
    return encoded


@compiled
def _count_by_tile(observed: Observed, fit: Fit, tree: Tree, tables: _Tables, features: np.ndarray) -> None:
    """Fill in each tile's unread share, and its counts as plain counts."""
    events, offsets, tokens, states = observed
    tiles, length = tables.tiles, len(tree.masked)
    for genome in range(len(offsets) - 1):
        for token in fit.unseen[fit.unseen_offsets[genome] : fit.unseen_offsets[genome + 1]]:
            is_absent = states[token, genome] == ABSENT
            features[genome, tree.starts[token] * tiles // length, _REVERTED if is_absent else _HIDDEN] += 1
        for row in range(offsets[genome], offsets[genome + 1]):
            kind, start, end, token = events[row, KIND], events[row, START], events[row, END], tokens[row]
            tile = start * tiles // length
            if kind == MISSING:
                for covered in range(tile, (end - 1) * tiles // length + 1):
                    share = min(end * tiles / length, covered + 1) - max(start * tiles / length, covered)
                    features[genome, covered, _MISSING] += _FULL * share
            elif kind == AMBIGUOUS:
                features[genome, tile, _AMBIGUOUS] += 1
            elif token == NEW_CHANGE:
                features[genome, tile, _NEW] += 1
            elif token >= 0 and fit.expected[row]:
                features[genome, tile, _FOUND] += 1
            elif token >= 0:
                features[genome, tile, _PRIVATE] += 1
                features[genome, tile, _FOREIGN] += tables.token_features[token, _COMMONNESS]


@compiled
def _finish_tiles(tiles: int, encoded: Encoded) -> None:
    """Scale the counts, and give the tiles their ids and positions."""
    ids, mask, features, positions, _ = encoded
    for genome in range(len(features)):
        for tile in range(tiles):
            ids[genome, tile, 0], mask[genome, tile], positions[genome, tile] = 1 + tile, True, tile + 0.5
            reverted, found = features[genome, tile, _REVERTED], features[genome, tile, _FOUND]
            features[genome, tile, _REVERTED_SHARE] = _FULL * reverted / (reverted + found + _SHARE_SMOOTHING)
            features[genome, tile, _IS_TILE] = _FULL
            for feature in _LOG_COUNTS:
                count = features[genome, tile, feature]
                if count:
                    features[genome, tile, feature] = _LOG_COUNT_SCALE * math.log1p(count)


@compiled
def _add_changes(observed: Observed, expected: np.ndarray, length: int, tables: _Tables, encoded: Encoded) -> None:
    """After the tiles, a token for each known change that the budget allows."""
    events, offsets, tokens, _ = observed
    ids, mask, features, positions, places = encoded
    tiles, ranks = tables.tiles, tables.ranks
    for genome in range(len(offsets) - 1):
        first, last = offsets[genome], offsets[genome + 1]
        cutoff = _priority_cutoff(tokens[first:last], expected[first:last], ranks, tables.budget)
        place, next_gap_row, last_gap_end = tiles, first, -length
        for row in range(first, last):
            token, start = tokens[row], events[row, START]
            if events[row, KIND] == MISSING:
                last_gap_end = events[row, END]
            if token < 0:
                continue
            places[row] = tile = start * tiles // length
            if _priority(ranks[token], expected[row], len(ranks)) > cutoff:
                continue
            while next_gap_row < last and (next_gap_row < row or events[next_gap_row, KIND] != MISSING):
                next_gap_row += 1
            to_gap = min(start - last_gap_end, events[next_gap_row, START] - start if next_gap_row < last else length)
            for feature in _SAME_IN_ANY_GENOME:
                features[genome, place, feature] = tables.token_features[token, feature]
            features[genome, place, _IS_PRIVATE] = 0 if expected[row] else _FULL
            features[genome, place, _NEAR_GAP] = _FULL * _GAP_HALVING_BASES / (_GAP_HALVING_BASES + to_gap)
            ids[genome, place, 0], ids[genome, place, 1], mask[genome, place] = 1 + tile, tables.kmer_ids[token], True
            places[row], positions[genome, place] = place, start * tiles / length
            place += 1


@compiled
def _priority(rank: int, is_expected: bool, vocabulary: int) -> int:
    """Low numbers get a token first: private changes before the haplotype's own, and within each the rarest."""
    return rank + vocabulary if is_expected else rank


@compiled
def _priority_cutoff(tokens: np.ndarray, expected: np.ndarray, ranks: np.ndarray, budget: int) -> int:
    """The highest priority number that keeps a genome within the budget, by bisection."""
    priorities, count = np.empty(len(tokens), np.int32), 0
    for row in range(len(tokens)):
        if tokens[row] >= 0:
            priorities[count] = _priority(ranks[tokens[row]], expected[row], len(ranks))
            count += 1
    low, high = 0, 2 * len(ranks)
    while low < high:
        middle, within = (low + high + 1) // 2, 0
        for index in range(count):
            within += priorities[index] <= middle
        low, high = (middle, high) if within <= budget else (low, middle - 1)
    return low
