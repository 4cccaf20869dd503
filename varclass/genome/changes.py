"""A substitution or a deletion as one integer. Keys sort in genome order, and a haplotype is a sorted array of them."""

import numpy as np

from varclass.genome.bases import GAP, LETTERS
from varclass.genome.events import BASE, DELETION, END, START, SUBSTITUTION, is_change

START_SHIFT, LENGTH_SHIFT = 32, 4
BASE_MASK = (1 << LENGTH_SHIFT) - 1


def key_starts(keys: np.ndarray) -> np.ndarray:
    return keys >> START_SHIFT


def key_ends(keys: np.ndarray) -> np.ndarray:
    return key_starts(keys) + ((keys & ((1 << START_SHIFT) - 1)) >> LENGTH_SHIFT)


def key_bases(keys: np.ndarray) -> np.ndarray:
    return keys & BASE_MASK


def keys_of(events: np.ndarray, masked: np.ndarray) -> np.ndarray:
    """The keys of a genome's changes that start outside the masked sites."""
    changes = events[is_change(events)].astype(np.int64)
    changes = changes[~masked[changes[:, START]]]
    return changes[:, START] << START_SHIFT | (changes[:, END] - changes[:, START]) << LENGTH_SHIFT | changes[:, BASE]


def events_of(keys: np.ndarray) -> np.ndarray:
    kinds = np.where(key_bases(keys) == GAP, DELETION, SUBSTITUTION)
    return np.stack([kinds, key_starts(keys), key_ends(keys), key_bases(keys)], axis=1).astype(np.int32)


def with_changes(keys: np.ndarray, added: np.ndarray) -> np.ndarray:
    """A haplotype with more changes, which replace any that they overlap."""
    overlaps = (key_starts(keys)[:, None] < key_ends(added)) & (key_starts(added) < key_ends(keys)[:, None])
    return np.union1d(keys[~overlaps.any(1)], added)


def key_names(keys: np.ndarray, reference: np.ndarray, reverted: bool = False) -> list[str]:
    """`C241T` and `del:28881-28882`. A reverted substitution reads the other way, as `T241C`."""
    names = []
    for start, end, base in zip(*(part(keys).tolist() for part in (key_starts, key_ends, key_bases)), strict=True):
        if base == GAP:
            names.append(f"del:{start + 1}-{end}" if end > start + 1 else f"del:{end}")
        else:
            old, new = LETTERS[reference[start]], LETTERS[base]
            names.append(f"{new}{end}{old}" if reverted else f"{old}{end}{new}")
    return names
