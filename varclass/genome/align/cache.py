"""A cache of aligned stretches. The genomes of a run share their indels, so most were aligned a moment ago."""

from typing import NamedTuple

import numpy as np

from varclass.genome.align.affine import Scoring, Stretch, align_stretch, most_events
from varclass.genome.events import extend
from varclass.jit.compiled import compiled, unsigned, wide

_SLOTS = 251
_MOST_BASES = 128  # a longer query isn't cached
_KEY_HEAD = 1 + len(Stretch._fields)


class StretchCache(NamedTuple):
    """For one reference and scoring. Each key hashes to one slot, which it takes from whichever had it before."""

    keys: np.ndarray  # (slots, head + bases) the query's length, the stretch's fields, and then the query
    events: np.ndarray  # (slots, rows, 4)
    counts: np.ndarray  # (slots) of events


@compiled
def empty_cache() -> StretchCache:
    keys = np.full((_SLOTS, _KEY_HEAD + _MOST_BASES), -1, np.int32)
    events = np.empty((_SLOTS, most_events(wide(_MOST_BASES)), 4), np.int32)
    return StretchCache(keys, events, np.zeros(_SLOTS, np.int64))


@compiled
def align_cached(
    query: np.ndarray, reference: np.ndarray, stretch: Stretch, scoring: Scoring, cache: StretchCache
) -> np.ndarray:
    """As `align_stretch`, but the next call may overwrite the events."""
    if len(query) > _MOST_BASES:
        return align_stretch(query, reference, stretch, scoring)
    start, end, low, high, free_start, free_end = stretch
    head = (len(query), start, end, low, high, wide(free_start), wide(free_end))
    digest = start * 31 + end
    for base in query:
        digest = digest * 31 + base
    keys, slot, is_new = cache.keys, unsigned(digest % _SLOTS), False
    for index in range(_KEY_HEAD + len(query)):
        value = head[index] if index < _KEY_HEAD else query[index - _KEY_HEAD]
        is_new |= keys[slot, index] != value
        keys[slot, index] = value
    if is_new:
        cache.counts[slot] = extend(cache.events[slot], wide(0), align_stretch(query, reference, stretch, scoring))
    return cache.events[slot, : cache.counts[slot]]
