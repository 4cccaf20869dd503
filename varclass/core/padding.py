"""Sequences of ids as one batch. Free of torch."""

from collections.abc import Sequence

import numpy as np

UNKNOWN = 0  # the id of anything outside the vocabulary


def pad(sequences: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The ids (B, N, slots) and the mask (B, N). An empty sequence becomes one unknown token."""
    lengths = np.array([len(sequence) for sequence in sequences])
    places = np.arange(max(lengths.max(), 1))
    ids = np.full((len(sequences), len(places), sequences[0].shape[1]), UNKNOWN, np.int64)
    ids[places < lengths[:, None]] = np.concatenate(sequences)
    return ids, places < np.maximum(lengths, 1)[:, None]
