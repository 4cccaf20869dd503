"""Where probabilities become findings. `benchmarks/thresholds.py` chooses these on genomes from the training set."""

from typing import NamedTuple


class Thresholds(NamedTuple):
    suspect: float = 0.1  # the probability of a false base from which a tile is suspect
    sure: float = 0.6  # the one from which it raises a flag, and excuses a lineage's absent change
    spliced: float = 0.02  # the probability of none of these from which a splice is a recombinant, and not contaminated
    seen_per_absent: float = 1.0  # a lineage needs more of its own changes seen than this for each that is absent
    unknown_odds: float = 0.5  # scales the odds of none of these, which is commoner in training than in a lab


CHOSEN = Thresholds()
