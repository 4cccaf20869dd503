"""A stratified draw: the one that scikit-learn's `train_test_split` makes from the same seed, in less memory.

That function keeps a Python object for every item. A test holds the two together.
"""

import numpy as np


def stratified_draw(strata: np.ndarray, size: int, seed: int) -> np.ndarray:
    """The places of `size` items, with each stratum in proportion."""
    rng, counts = np.random.RandomState(seed), np.unique(strata, return_counts=True)[1]
    left = _apportion(counts, len(strata) - size, rng)
    drawn = _apportion(counts - left, size, rng)
    groups = np.split(strata.argsort(kind="stable"), counts.cumsum()[:-1])
    return np.concatenate(
        [rng.permutation(group)[skip : skip + take] for group, skip, take in zip(groups, left, drawn, strict=True)]
    )


def _apportion(counts: np.ndarray, total: int, rng: np.random.RandomState) -> np.ndarray:
    """Whole shares of `total`. The largest remainders are rounded up, and ties are drawn by lot."""
    remainders, shares = np.modf(counts / counts.sum() * total)
    for remainder in np.unique(remainders)[::-1]:
        if (owed := total - int(shares.sum())) <= 0:
            break
        tied = np.flatnonzero(remainders == remainder)
        shares[rng.choice(tied, min(len(tied), owed), replace=False)] += 1
    return shares.astype(int)
