"""Where probabilities become findings. `benchmarks/thresholds.py` chooses these on genomes from the training set."""

from typing import NamedTuple


class Thresholds(NamedTuple):
    suspect: float = 0.1  # the probability of a false base from which a tile is suspect
    contaminated: float = 0.7  # the probability of a foreign or backfilled base, in any tile, that raises its flag
    spliced: float = 0.02  # the probability of none of these from which a splice is a recombinant, and not contaminated
    seen_per_absent: float = 1.0  # a lineage needs more of its own changes seen than this for each that is absent


CHOSEN = Thresholds()
