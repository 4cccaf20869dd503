"""Banded affine-gap alignment (Gotoh) of the stretch between two anchors."""

from typing import NamedTuple

import numpy as np

from varclass.genome.bases import GAP, N
from varclass.genome.events import DELETION, INSERTION, MISSING, append, kind_of
from varclass.jit.compiled import compiled, unsigned, wide

MAX_CELLS = 40_000_000
_IMPOSSIBLE = -(1 << 29)

# A cell of the trace holds the best move into it in its low two bits, and two flags above them.
_MATCH, _INSERT, _DELETE = 0, 1, 2
_MOVE_BITS = 0b0011
_INSERT_GOES_ON = 0b0100  # the best insertion that ends in this cell began before it
_DELETE_GOES_ON = 0b1000  # and likewise the best deletion


class Scoring(NamedTuple):
    pairs: np.ndarray  # (16, 16) the score of two codes in one column
    gap_open: np.ndarray  # the cost of a gap that opens before each site
    gaps_right: bool


class Stretch(NamedTuple):
    """The part of the reference that a query must be aligned to, and the freedom that it has."""

    start: int
    end: int
    # The band: bounds on (reference bases used) − (query bases used). It must hold each corner that isn't free.
    low: int
    high: int
    # At a free end, gaps cost nothing and reference bases left over are missing, not deleted.
    free_start: bool
    free_end: bool


@compiled
def most_events(bases: int) -> int:
    """A query's base makes at most one event, and so does each gap between or around them."""
    return 2 * bases + 2


@compiled
def align_stretch(query: np.ndarray, reference: np.ndarray, stretch: Stretch, scoring: Scoring) -> np.ndarray:
    """The events of all of `query` against the stretch."""
    start, end, low, high, free_start, free_end = stretch
    rows, columns = len(query), end - start
    banded = Stretch(start, end, max(low, -rows), min(high, columns), free_start, free_end)
    width = min(banded.high - banded.low, columns) + 1
    if (rows + 1) * width > MAX_CELLS:
        unaligned = np.empty((1, 4), np.int32)
        return unaligned[: append(unaligned, wide(0), MISSING, start, end, N) if columns else 0]
    trace = np.empty((rows + 1, width), np.uint8)
    last_row, last_column = _fill(query, reference, banded, scoring, trace)
    moves, first_row, first_column = _trace_back(trace, last_row, last_column, banded.low)
    return _spell_out(moves, first_row, first_column, query, reference, stretch)


@compiled
def _fill(
    query: np.ndarray, whole_reference: np.ndarray, stretch: Stretch, scoring: Scoring, trace: np.ndarray
) -> tuple[int, int]:
    """Fill the trace, a row for each query base, and return the cell at which the best alignment ends."""
    reference, gap_open = whole_reference[stretch.start : stretch.end], scoring.gap_open[stretch.start :]
    rows, columns, low, high, pairs = len(query), len(reference), stretch.low, stretch.high, scoring.pairs
    scores = np.full(columns + 1, _IMPOSSIBLE, np.int32)
    inserting = np.full(columns + 1, _IMPOSSIBLE, np.int32)
    edge = 0 if stretch.free_start else -gap_open[0]
    for column in range(max(low, 0), high + 1):
        scores[column] = edge if column else 0
    # The trace is read from the end, so a gap that wins ties lands as far right as it can.
    tie = 1 if scoring.gaps_right else 0
    best, best_row, best_column = scores[columns], 0, columns
    for row in range(1, rows + 1):
        first, last = max(row + low, 0), min(row + high, columns)
        if first > columns:
            break
        base = query[row - 1]
        diagonal = scores[max(first - 1, 0)]
        left = deleting = _IMPOSSIBLE
        if first == 0:
            scores[0] = left = edge if last >= 0 else _IMPOSSIBLE
        for column in range(max(first, 1), last + 1):
            here, before = unsigned(column), unsigned(column - 1)
            above = scores[here]
            score, move, goes_on = diagonal + pairs[base, reference[before]], _MATCH, 0
            opened = above - gap_open[here]
            inserted = max(inserting[here], opened)
            goes_on |= _INSERT_GOES_ON if inserting[here] >= opened else 0
            opened = left - gap_open[before]
            goes_on |= _DELETE_GOES_ON if deleting >= opened else 0
            deleting = max(deleting, opened)
            if inserted + tie > score:
                score, move = inserted, _INSERT
            if deleting + tie > score:
                score, move = deleting, _DELETE
            trace[unsigned(row), unsigned(column - first)] = move | goes_on
            inserting[here], scores[here] = inserted, score
            diagonal, left = above, score
        if last == columns and scores[columns] >= best:
            best, best_row = scores[columns], row
    if not stretch.free_end:
        return rows, columns
    for column in range(max(rows + low, 0), min(rows + high, columns) + 1):
        if scores[column] > best:
            best, best_row, best_column = scores[column], rows, column
    return best_row, best_column


@compiled
def _trace_back(trace: np.ndarray, row: int, column: int, low: int) -> tuple[np.ndarray, int, int]:
    """The moves that lead to a cell, in order, and the cell on the top or left edge from which they set out."""
    moves = np.empty(row + column, np.uint8)
    first, open_gap = len(moves), _MATCH
    while row > 0 and column > 0:
        cell = trace[row, column - max(row + low, 0)]  # a row of the trace begins where the band does
        move = open_gap if open_gap != _MATCH else cell & _MOVE_BITS
        goes_on = cell & (_INSERT_GOES_ON if move == _INSERT else _DELETE_GOES_ON)
        open_gap = move if goes_on else _MATCH
        first -= 1
        moves[first] = move
        row -= move != _DELETE
        column -= move != _INSERT
    return moves[first:], row, column


@compiled
def _spell_out(
    moves: np.ndarray, row: int, column: int, query: np.ndarray, reference: np.ndarray, stretch: Stretch
) -> np.ndarray:
    """The events of the moves from a cell, and of the bases that they leave over at each end."""
    events, count = np.empty((most_events(len(query)), 4), np.int32), wide(0)
    start, end = stretch.start, stretch.end
    for position in range(row):
        count = append(events, count, INSERTION, start, start, query[position])
    if column:
        count = append(events, count, MISSING if stretch.free_start else DELETION, start, start + column, GAP)
    site = start + column
    for move in moves:
        if move == _MATCH:
            if query[row] != reference[site]:
                count = append(events, count, kind_of(query[row]), site, site + 1, query[row])
        elif move == _INSERT:
            count = append(events, count, INSERTION, site, site, query[row])
        else:
            count = append(events, count, DELETION, site, site + 1, GAP)
        row += move != _DELETE
        site += move != _INSERT
    if site < end:
        count = append(events, count, MISSING, site, end, N)
    for position in range(row, len(query)):
        count = append(events, count, INSERTION, end, end, query[position])
    return events[:count]
