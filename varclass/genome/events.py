"""A genome as its differences from the reference.

An event is a row (kind, start, end, base), 0-based with an exclusive end, and a genome's events are in genome order.
Whatever no event covers was read as the reference. An insertion has one row a base, with start = end = the number of
reference bases before it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from varclass.genome.bases import BASE_NUMBER, GAP, N
from varclass.jit.compiled import compiled, unsigned

KIND, START, END, BASE = range(4)
SUBSTITUTION, DELETION, INSERTION, AMBIGUOUS, MISSING = range(5)
_ANY_SITE = 1 << 31


@dataclass(frozen=True)
class Genomes:
    """Many genomes' events in one array."""

    events: np.ndarray  # (rows, 4) int32
    offsets: np.ndarray  # (genomes + 1) int64

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> np.ndarray:
        return self.events[self.offsets[index] : self.offsets[index + 1]]

    @classmethod
    def of(cls, genomes: Sequence[np.ndarray]) -> "Genomes":
        events = np.concatenate([np.empty((0, 4), np.int32), *genomes], dtype=np.int32)
        return cls(events, offsets_of(map(len, genomes)))

    def where(self, keep: np.ndarray) -> "Genomes":
        """The same genomes with only some of their events."""
        rows = np.flatnonzero(keep)
        return Genomes(self.events.take(rows, axis=0), rows.searchsorted(self.offsets))

    def bases(self, start: int = 0, end: int = _ANY_SITE) -> np.ndarray:
        """How many sites of a stretch each genome has in events of each kind: (kinds, genomes).

        Insertions count their own bases.
        """
        return _count_bases(self.events, self.offsets, start, end)


class LabelledGenome(NamedTuple):
    events: np.ndarray
    label: str
    as_of: str = ""  # the label knows only the lineages designated by this day
    date: str = ""  # of collection
    name: str = ""


def check_events(events: np.ndarray, length: int) -> np.ndarray:
    """For events from a file: compiled code trusts them to be in order and within the reference."""
    kinds, starts, ends, bases = events.T
    in_order = (np.diff(events[:, [START, END]].ravel(), prepend=0, append=length) >= 0).all()
    is_known = (kinds >= 0) & (kinds <= MISSING) & (bases >= 0) & (bases <= N)
    if not (in_order and is_known.all() and ((ends > starts) | (kinds == INSERTION)).all()):
        raise ValueError("an event is out of range")
    return events


def is_change(events: np.ndarray) -> np.ndarray:
    """Which events are substitutions or deletions, the kinds that haplotypes are made of."""
    kinds = events[:, KIND]
    return (kinds == SUBSTITUTION) | (kinds == DELETION)


def offsets_of(lengths: Iterable[int]) -> np.ndarray:
    return np.cumsum([0, *lengths], dtype=np.int64)


@compiled
def _count_bases(events: np.ndarray, offsets: np.ndarray, low: int, high: int) -> np.ndarray:
    counts = np.zeros((MISSING + 1, len(offsets) - 1), np.int64)
    for genome in range(len(offsets) - 1):
        for row in range(offsets[genome], offsets[genome + 1]):
            start, end = max(events[row, START], low), min(events[row, END], high)
            if start <= end:
                counts[events[row, KIND], genome] += 1 if events[row, KIND] == INSERTION else end - start
    return counts


@compiled
def kind_of(base: int) -> int:
    """The event that a base makes where the reference has another."""
    return MISSING if base == N else SUBSTITUTION if BASE_NUMBER[base] >= 0 else AMBIGUOUS


@compiled
def append(events: np.ndarray, count: int, kind: int, start: int, end: int, base: int) -> int:
    """Add an event after the first `count`, joining runs of deleted or missing sites. Returns the new count."""
    is_run = kind == DELETION or kind == MISSING
    if is_run and count > 0 and events[count - 1, KIND] == kind and events[count - 1, END] == start:
        events[count - 1, END] = end
        return count
    events[count, KIND], events[count, START], events[count, END], events[count, BASE] = kind, start, end, base
    return count + 1


@compiled
def extend(events: np.ndarray, count: int, more: np.ndarray) -> int:
    """`append` each of more events."""
    for row in range(len(more)):
        count = append(events, count, more[row, KIND], more[row, START], more[row, END], more[row, BASE])
    return count


@compiled
def tidy(events: np.ndarray, tidied: np.ndarray) -> int:
    """Copy events, making a deletion that touches Ns missing: such a run seldom has its true length."""
    count = 0
    for row in range(len(events)):
        kind, start, end = events[row, KIND], events[row, START], events[row, END]
        if kind == DELETION and (
            (row > 0 and events[row - 1, KIND] == MISSING and events[row - 1, END] == start)
            or (row + 1 < len(events) and events[row + 1, KIND] == MISSING and events[row + 1, START] == end)
        ):
            kind = MISSING
        count = append(tidied, count, kind, start, end, N if kind == MISSING else events[row, BASE])
    return count


@compiled
def lay_over(aligned: np.ndarray, events: np.ndarray) -> None:
    """Turn a copy of the reference into the genome, column by column: gaps where deleted, and no insertions."""
    for row in range(len(events)):
        kind = events[row, KIND]
        base = GAP if kind == DELETION else N if kind == MISSING else events[row, BASE]
        for site in range(events[row, START], events[row, END]):
            aligned[unsigned(site)] = base


def apply_events(reference: np.ndarray, events: np.ndarray) -> np.ndarray:
    """The genome's own sequence, with N for its missing sites."""
    aligned = reference.copy()
    lay_over(aligned, events)
    inserted = events[events[:, KIND] == INSERTION]
    sequence = np.insert(aligned, inserted[:, START], inserted[:, BASE])
    return sequence[sequence != GAP]
