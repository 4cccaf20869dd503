"""The genomes of a run share their indels, so most hard stretches were aligned a moment ago and need only recalling."""

from typing import NamedTuple

import numpy as np

from varclass.genome.align.affine import Scoring, align_stretch
from varclass.genome.events import BASE, END, KIND, START, append
from varclass.jit.compiled import compiled, unsigned, wide

_SLOTS = 251
_MOST_BASES = 128
_SETTINGS = 7


class Recent(NamedTuple):
    """Each stretch has one slot, which it takes from whichever had it before."""

    problems: np.ndarray  # (slots, settings + bases) all that the alignment depends on
    events: np.ndarray  # (slots, rows, 4)
    counts: np.ndarray  # (slots) of events


@compiled
def nothing_recent() -> Recent:
    # A base makes at most one event, and so does each gap between or around them.
    events = np.empty((_SLOTS, 2 * _MOST_BASES + 2, 4), np.int32)
    return Recent(np.full((_SLOTS, _SETTINGS + _MOST_BASES), -1, np.int32), events, np.zeros(_SLOTS, np.int64))


@compiled
def align_or_recall(
    query: np.ndarray,
    reference: np.ndarray,
    start: int,
    end: int,
    band: tuple[int, int],
    free_ends: tuple[bool, bool],
    scoring: Scoring,
    recent: Recent,
    events: np.ndarray,
    count: int,
) -> int:
    """As `align_stretch`, for one reference and scoring."""
    if len(query) > _MOST_BASES:
        return align_stretch(query, reference, start, end, band, free_ends, scoring, events, count)
    settings = (len(query), start, end, band[0], band[1], wide(free_ends[0]), wide(free_ends[1]))
    digest = start * 31 + end
    for base in query:
        digest = digest * 31 + base
    problems, known, slot, is_new = recent.problems, recent.events, unsigned(digest % _SLOTS), False
    for index in range(_SETTINGS + len(query)):
        value = settings[index] if index < _SETTINGS else query[index - _SETTINGS]
        is_new |= problems[slot, index] != value
        problems[slot, index] = value
    if is_new:
        recent.counts[slot] = align_stretch(
            query, reference, start, end, band, free_ends, scoring, known[slot], wide(0)
        )
    for row in range(recent.counts[slot]):
        event = known[slot, row]
        count = append(events, count, event[KIND], event[START], event[END], event[BASE])
    return count
