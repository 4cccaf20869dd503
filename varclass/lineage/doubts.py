"""What the network doubts: each tile's bases, and that the genome is of any known lineage."""

from typing import NamedTuple

import numpy as np

from varclass.lineage.readout import FALSE, FOREIGN, NONE_OF_THESE

_LOG_ODDS_LIMIT = 50  # keeps an exponential within a float32


class Doubts(NamedTuple):
    """Probabilities."""

    false: np.ndarray  # (B, tiles) that some base in the tile isn't the genome's own
    foreign: np.ndarray  # (B, tiles) that it is another genome's, and not the reference's
    none_of_these: np.ndarray  # (B) that the genome descends from no known root, as a new recombinant doesn't


def doubts_of(outputs: np.ndarray, tiles: int) -> Doubts:
    """From the network's outputs (B, N, outputs)."""
    own = outputs[:, :tiles]
    return Doubts(*map(_probability, (own[..., FALSE], own[..., FOREIGN], own[..., NONE_OF_THESE].mean(1))))


def no_doubts(genomes: int, tiles: int) -> Doubts:
    by_tile = np.zeros((genomes, tiles), np.float32)
    return Doubts(by_tile, by_tile, np.zeros(genomes, np.float32))


def _probability(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-log_odds.clip(-_LOG_ODDS_LIMIT, _LOG_ODDS_LIMIT)))
