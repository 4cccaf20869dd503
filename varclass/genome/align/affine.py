"""Banded affine-gap alignment (Gotoh) of the stretch between two anchors."""

from typing import NamedTuple

import numpy as np

from varclass.genome.bases import GAP, N
from varclass.genome.events import DELETION, INSERTION, MISSING, append, kind_of
from varclass.jit.compiled import compiled, unsigned

MAX_CELLS = 40_000_000
_IMPOSSIBLE = -(1 << 29)
_MATCH, _INSERT, _DELETE, _MOVE, _INSERT_GOES_ON, _DELETE_GOES_ON = 0, 1, 2, 3, 4, 8


class Scoring(NamedTuple):
    pairs: np.ndarray  # (16, 16) the score of two codes in one column
    gap_open: np.ndarray  # the cost of a gap that opens before each site
    gaps_right: bool


@compiled
def align_stretch(
    query: np.ndarray,
    reference: np.ndarray,
    start: int,
    end: int,
    band: tuple[int, int],
    free_ends: tuple[bool, bool],
    scoring: Scoring,
    events: np.ndarray,
    count: int,
) -> int:
    """Align all of `query` to reference[start:end] and append the events.

    `band` bounds (reference bases used) − (query bases used), and must hold both corners unless that end is free.
    At a free end, gaps cost nothing and reference bases left over are missing, not deleted.
    """
    rows, columns = len(query), end - start
    low, high = max(band[0], -rows), min(band[1], columns)
    width = min(high - low, columns) + 1
    if (rows + 1) * width > MAX_CELLS:
        return append(events, count, MISSING, start, end, N) if columns else count
    trace = np.empty((rows + 1, width), np.uint8)
    row, column = _fill(query, reference[start:end], scoring.gap_open[start:], low, high, free_ends, scoring, trace)
    moves = np.empty(rows + columns, np.uint8)
    last = first = len(moves)
    last_row, last_column, state = row, column, _MATCH
    while row > 0 and column > 0:
        cell = trace[row, column - max(row + low, 0)]
        move = state if state != _MATCH else cell & _MOVE
        goes_on = cell & (_INSERT_GOES_ON if move == _INSERT else _DELETE_GOES_ON)
        state = move if goes_on else _MATCH
        first -= 1
        moves[first] = move
        row -= move != _DELETE
        column -= move != _INSERT
    for position in range(row):
        count = append(events, count, INSERTION, start, start, query[position])
    if column:
        count = append(events, count, MISSING if free_ends[0] else DELETION, start, start + column, GAP)
    site = start + column
    for move in moves[first:last]:
        if move == _MATCH:
            if query[row] != reference[site]:
                count = append(events, count, kind_of(query[row]), site, site + 1, query[row])
        elif move == _INSERT:
            count = append(events, count, INSERTION, site, site, query[row])
        else:
            count = append(events, count, DELETION, site, site + 1, GAP)
        row += move != _DELETE
        site += move != _INSERT
    if last_column < columns:
        count = append(events, count, MISSING, site, end, N)
    for position in range(last_row, rows):
        count = append(events, count, INSERTION, end, end, query[position])
    return count


@compiled
def _fill(
    query: np.ndarray,
    reference: np.ndarray,
    gap_open: np.ndarray,
    low: int,
    high: int,
    free_ends: tuple[bool, bool],
    scoring: Scoring,
    trace: np.ndarray,
) -> tuple[int, int]:
    """Fill the trace, a row for each query base, and return the cell at which the best alignment ends."""
    rows, columns, pairs = len(query), len(reference), scoring.pairs
    scores = np.full(columns + 1, _IMPOSSIBLE, np.int32)
    inserting = np.full(columns + 1, _IMPOSSIBLE, np.int32)
    edge = 0 if free_ends[0] else -gap_open[0]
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
    if not free_ends[1]:
        return rows, columns
    for column in range(max(rows + low, 0), min(rows + high, columns) + 1):
        if scores[column] > best:
            best, best_row, best_column = scores[column], rows, column
    return best_row, best_column
