"""Genomes as the network's input: a token for each tile of the genome, then a variant k-mer for each known change.

Every token also says how its place agrees with the genome's nearest haplotype and with its donor. Damage shows as a
pattern in those disagreements, whatever the lineage, so what the heads learn on common lineages holds for rare ones.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from varclass.genome.bases import GAP, N
from varclass.genome.changes import key_bases
from varclass.genome.events import END, KIND, MISSING, START
from varclass.jit.compiled import compiled
from varclass.lineage import features as f
from varclass.lineage.neighbours import Neighbours
from varclass.lineage.readout import FALSE, PENALTY, VOTE, Observed, sum_along_tree, weigh
from varclass.lineage.scheme.scheme import Scheme, Tree
from varclass.lineage.tile_features import describe_tiles

_KMER_IDS = 4096
_SAME_IN_ANY_GENOME = (f.IS_DELETION, f.ORIGINS, f.LEARNT_ORIGINS, f.COMMONNESS)
_GAP_HALVING_BASES = 10
_COMMONNESS_DIVISOR, _RARITY_DIVISOR = 3, 5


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
    root_rarities: np.ndarray  # (lineages)
    tiles: int
    budget: int  # of changes that get a token of their own


class VariantTokeniser:
    def __init__(self, scheme: Scheme, settings: TokenSettings) -> None:
        tree, tiles = scheme.tree, scheme.tiles
        # Id 0 is padding; the tiles' ids follow it, and then the k-mers'.
        self.scheme, self.vocabulary = scheme, 1 + tiles + _KMER_IDS
        token_features = np.zeros((len(tree.keys), f.FEATURES), np.float32)
        token_features[:, f.IS_DELETION] = key_bases(tree.keys) == GAP
        token_features[:, f.ORIGINS] = np.log1p(scheme.origins - scheme.learnt_origins)
        token_features[:, f.LEARNT_ORIGINS] = np.log1p(scheme.learnt_origins)
        token_features[:, f.COMMONNESS] = np.log1p(scheme.shares * 1000) / _COMMONNESS_DIVISOR
        ranks = np.argsort(np.argsort(scheme.shares, kind="stable"))
        kmer_ids = 1 + tiles + _hash(variant_kmers(scheme, settings.k))
        root_rarities = -np.log(scheme.lineage_shares[scheme.hierarchy.roots].clip(min=1e-9)) / _RARITY_DIVISOR
        self._tables = _Tables(kmer_ids, ranks, token_features, root_rarities, tiles, settings.length - tiles)

    def encode(self, observed: Observed, neighbours: Neighbours) -> Encoded:
        return _encode(observed, neighbours, self.scheme.tree, self._tables)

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
def _encode(observed: Observed, neighbours: Neighbours, tree: Tree, tables: _Tables) -> Encoded:
    genomes, size = len(observed.offsets) - 1, tables.tiles + tables.budget
    encoded = Encoded(
        ids=np.zeros((genomes, size, 2), np.int64),
        mask=np.zeros((genomes, size), np.bool_),
        features=np.zeros((genomes, size, f.FEATURES), np.float32),
        positions=np.zeros((genomes, size), np.float32),
        places=np.zeros(len(observed.events), np.int64),
    )
    ids, mask, features, positions, _ = encoded
    is_donors = describe_tiles(observed, neighbours, tree, tables.token_features, tables.tiles, features)
    for genome, nearest in enumerate(neighbours.nearest):
        for tile in range(tables.tiles):
            ids[genome, tile, 0], mask[genome, tile], positions[genome, tile] = 1 + tile, True, tile + 0.5
            features[genome, tile, f.NEAREST_RARITY] = -tree.log_priors[nearest] / _RARITY_DIVISOR
            features[genome, tile, f.ROOT_RARITY] = tables.root_rarities[tree.lineages[nearest]]
    _add_changes(observed, neighbours.fit.expected, is_donors, len(tree.masked), tables, encoded)
    return encoded


@compiled
def _add_changes(
    observed: Observed, expected: np.ndarray, is_donors: np.ndarray, length: int, tables: _Tables, encoded: Encoded
) -> None:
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
            for feature in range(f.ALL_DONOR_GAINS, f.FEATURES):
                features[genome, place, feature] = features[genome, tile, feature]
            features[genome, place, f.IS_PRIVATE] = 0 if expected[row] else f.FULL
            features[genome, place, f.IS_DONORS] = f.FULL * is_donors[row]
            features[genome, place, f.NEAR_GAP] = f.FULL * _GAP_HALVING_BASES / (_GAP_HALVING_BASES + to_gap)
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
