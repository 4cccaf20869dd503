"""Genomes as the network's input: a token for each tile of the genome, then a variant k-mer for each known change.

Every token also says how its place agrees with the genome's nearest haplotype. Damage shows as a pattern in those
disagreements, whatever the lineage, so what the heads learn on common lineages holds for rare ones.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from varclass.genome.bases import N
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
(
    _IS_TILE,
    _MISSING,
    _FOUND,
    _REVERTED,
    _HIDDEN,
    _PRIVATE,
    _FOREIGN,
    _NEW,
    _AMBIGUOUS,
    _REVERTED_SHARE,
    _IS_PRIVATE,
    _NEAR_GAP,
    _IS_DELETION,
    _ORIGINS,
    _LEARNT_ORIGINS,
    _COMMONNESS,
    FEATURES,
) = range(17)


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


class _Tables(NamedTuple):
    kmer_ids: np.ndarray  # (V)
    ranks: np.ndarray  # (V) 0 for the rarest token
    token_features: np.ndarray  # (V, FEATURES)
    tiles: int
    budget: int


class VariantTokeniser:
    def __init__(self, scheme: Scheme, settings: TokenSettings) -> None:
        tree, tiles = scheme.tree, scheme.tiles
        self.scheme, self.vocabulary = scheme, 1 + tiles + _KMER_IDS
        token_features = np.zeros((len(tree.keys), FEATURES), np.float32)
        token_features[:, _IS_DELETION] = tree.slots % 2
        token_features[:, _ORIGINS] = np.log1p(scheme.origins - scheme.learnt_origins)
        token_features[:, _LEARNT_ORIGINS] = np.log1p(scheme.learnt_origins)
        token_features[:, _COMMONNESS] = np.log1p(scheme.shares * 1000) / 3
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
    events, offsets, tokens, states = observed
    tiles, genomes, length, starts = tables.tiles, len(offsets) - 1, len(tree.masked), tree.starts
    size = tiles + tables.budget
    ids, mask = np.zeros((genomes, size, 2), np.int64), np.zeros((genomes, size), np.bool_)
    features, places = np.zeros((genomes, size, FEATURES), np.float32), np.zeros(len(events), np.int64)
    positions = np.zeros((genomes, size), np.float32)
    for genome in range(genomes):
        first, last, own = offsets[genome], offsets[genome + 1], features[genome]
        unseen = fit.unseen[fit.unseen_offsets[genome] : fit.unseen_offsets[genome + 1]]
        for token in unseen:
            is_absent = states[token, genome] == ABSENT
            own[starts[token] * tiles // length, _REVERTED if is_absent else _HIDDEN] += 1
        _describe_tiles(events[first:last], tokens[first:last], fit.expected[first:last], length, tables, own)
        for tile in range(tiles):
            ids[genome, tile, 0], mask[genome, tile], positions[genome, tile] = 1 + tile, True, tile + 0.5
        cutoff = _priority_cutoff(tokens[first:last], fit.expected[first:last], tables.ranks, tables.budget)
        place, next_gap, gap_end = tiles, first, -length
        for row in range(first, last):
            token, start = tokens[row], events[row, START]
            gap_end = events[row, END] if events[row, KIND] == MISSING else gap_end
            if token < 0:
                continue
            places[row] = tile = start * tiles // length
            if tables.ranks[token] + fit.expected[row] * len(starts) > cutoff:
                continue
            while next_gap < last and (next_gap < row or events[next_gap, KIND] != MISSING):
                next_gap += 1
            to_gap = min(start - gap_end, events[next_gap, START] - start if next_gap < last else length)
            for feature in range(_IS_DELETION, FEATURES):
                own[place, feature] = tables.token_features[token, feature]
            own[place, _IS_PRIVATE] = 0 if fit.expected[row] else 2
            own[place, _NEAR_GAP] = 20 / (10 + to_gap)
            ids[genome, place, 0], ids[genome, place, 1], mask[genome, place] = 1 + tile, tables.kmer_ids[token], True
            places[row], positions[genome, place] = place, start * tiles / length
            place += 1
    return Encoded(ids, mask, features, positions, places)


@compiled
def _describe_tiles(
    events: np.ndarray, tokens: np.ndarray, expected: np.ndarray, length: int, tables: _Tables, features: np.ndarray
) -> None:
    tiles = tables.tiles
    for row in range(len(events)):
        kind, start, end, token = events[row, KIND], events[row, START], events[row, END], tokens[row]
        tile = start * tiles // length
        if kind == MISSING:
            for covered in range(tile, (end - 1) * tiles // length + 1):
                features[covered, _MISSING] += 2 * (
                    min(end * tiles / length, covered + 1) - max(start * tiles / length, covered)
                )
        elif kind == AMBIGUOUS:
            features[tile, _AMBIGUOUS] += 1
        elif token == NEW_CHANGE:
            features[tile, _NEW] += 1
        elif token >= 0:
            features[tile, _FOUND if expected[row] else _PRIVATE] += 1
            features[tile, _FOREIGN] += 0 if expected[row] else tables.token_features[token, _COMMONNESS]
    for tile in range(tiles):
        reverted = features[tile, _REVERTED]
        features[tile, _REVERTED_SHARE] = 2 * reverted / (reverted + features[tile, _FOUND] + 0.5)
        for feature in range(_FOUND, _REVERTED_SHARE):
            if features[tile, feature]:
                features[tile, feature] = 1.5 * math.log1p(features[tile, feature])
        features[tile, _IS_TILE] = 2


@compiled
def _priority_cutoff(tokens: np.ndarray, expected: np.ndarray, ranks: np.ndarray, budget: int) -> int:
    """The highest priority number within the budget. Private changes come first, and then the rarest."""
    priorities, count = np.empty(len(tokens), np.int32), 0
    for row in range(len(tokens)):
        if tokens[row] >= 0:
            priorities[count] = ranks[tokens[row]] + expected[row] * len(ranks)
            count += 1
    low, high = 0, 2 * len(ranks)
    while low < high:
        middle, within = (low + high + 1) // 2, 0
        for index in range(count):
            within += priorities[index] <= middle
        low, high = (middle, high) if within <= budget else (low, middle - 1)
    return low
