"""Anchored alignment: from FASTA text to events.

Tree nodes, barcodes and real genomes all pass through here, so the same indel always gets the same place.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from varclass.genome.align.affine import Scoring, Stretch
from varclass.genome.align.anchors import (
    LENGTH,
    QUERY,
    SITE,
    KmerIndex,
    chain,
    find_anchors,
    index_reference,
    match_length,
)
from varclass.genome.align.cache import StretchCache, align_cached, empty_cache
from varclass.genome.bases import COMPLEMENT, N, clean_into
from varclass.genome.events import MISSING, Genomes, append, extend, kind_of, offsets_of, tidy
from varclass.genome.reference import Reference
from varclass.jit.compiled import compiled, unsigned, wide, with_room

MIN_BASES = 50
_MIN_ANCHORED_SHARE = 0.03
_MIN_ANCHORED_KMERS = 2.5  # a short record can match a k-mer or two by chance
_MAX_FOREIGN_SHARE = 0.05
_PLAIN_MISMATCHES = 3  # this few never pay for a pair of gaps
_MARGIN = 18  # bases of an anchor that are realigned, so that a gap can slide to its proper place
_LONGEST_JOINED_STRETCH = 300  # up to here, a stretch grows over a block that is too short to trust
_BAND = 12  # diagonals that a stretch may stray beyond those of its blocks
_END_BAND = 40  # the same, at an end of the record
_USUAL_EVENTS = 192  # of a record: the first guess at the room needed


class Outcome(IntEnum):
    FORWARD = 0
    REVERSED = 1
    EMPTY = 2
    ALL_N = 3
    TOO_SHORT = 4
    NOT_NUCLEOTIDES = 5
    NO_MATCH = 6


ALIGNED = (Outcome.FORWARD, Outcome.REVERSED)


class Alignment(NamedTuple):
    genomes: Genomes  # a record that didn't align is missing from end to end
    outcomes: np.ndarray
    foreign: np.ndarray  # each record's count of characters that are no base


class Aligner:
    def __init__(self, reference: Reference) -> None:
        self._sequence = reference.sequence
        self._index = index_reference(reference.sequence)
        rules = reference.alignment
        codes = np.arange(16)
        pairs = np.where(codes[:, None] & codes, rules.match, -rules.mismatch).astype(np.int32)
        pairs[N, :] = pairs[:, N] = rules.match - 1
        gap_open = np.full(len(reference) + 1, rules.gap_open, np.int32)
        # Where genes overlap, the longest sets the frame.
        for gene in sorted(reference.genes, key=lambda gene: len(gene.sites())):
            boundaries = gene.sites() + gene.reverse
            gap_open[boundaries] = rules.gap_open_out_of_frame
            gap_open[boundaries[::3]] = rules.gap_open_in_frame
        self._scoring = Scoring(pairs, gap_open, rules.gaps_right)

    def __call__(self, sequences: Sequence[bytes]) -> Alignment:
        text = np.frombuffer(b"".join(sequences), np.uint8)
        events, offsets, outcomes, foreign = _align_all(
            text, offsets_of(map(len, sequences)), self._sequence, self._index, self._scoring
        )
        return Alignment(Genomes(events, offsets), outcomes, foreign)


@compiled
def _align_all(
    text: np.ndarray, bounds: np.ndarray, reference: np.ndarray, index: KmerIndex, scoring: Scoring
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    records, longest = len(bounds) - 1, 0
    for record in range(records):
        longest = max(longest, bounds[record + 1] - bounds[record])
    codes = np.empty(longest + 1, np.uint8)
    scratch = np.empty((longest + len(reference) + 2, 4), np.int32)
    events, cache = np.empty((_USUAL_EVENTS * records, 4), np.int32), empty_cache()
    offsets = np.zeros(records + 1, np.int64)
    outcomes = np.empty(records, np.int8)
    foreign = np.empty(records, np.int64)
    for record in range(records):
        length, foreign[record] = clean_into(text[bounds[record] : bounds[record + 1]], codes)
        outcome, query, anchors = _anchor(codes[:length], foreign[record], reference, index)
        if outcome == Outcome.FORWARD or outcome == Outcome.REVERSED:
            count = _follow_chain(query, reference, _merge_plain(query, reference, anchors), scoring, cache, scratch)
        else:
            count = append(scratch, wide(0), MISSING, 0, len(reference), N)
        events = with_room(events, offsets[record] + count)
        offsets[record + 1] = offsets[record] + tidy(scratch[:count], events[offsets[record] :])
        outcomes[record] = outcome.value
    return events[: offsets[records]], offsets, outcomes, foreign


@compiled
def _anchor(
    codes: np.ndarray, foreign: int, reference: np.ndarray, index: KmerIndex
) -> tuple[Outcome, np.ndarray, np.ndarray]:
    """Strip the Ns at both ends, choose the strand, and chain its anchors."""
    first, last = 0, len(codes)
    while first < last and codes[first] == N:
        first += 1
    while first < last and codes[last - 1] == N:
        last -= 1
    query, nothing = codes[first:last], np.empty((0, 3), np.int64)
    if len(codes) == 0:
        return Outcome.EMPTY, query, nothing
    if foreign > _MAX_FOREIGN_SHARE * len(codes):
        return Outcome.NOT_NUCLEOTIDES, query, nothing
    if len(query) == 0:
        return Outcome.ALL_N, query, nothing
    read = 0
    for position in range(len(query)):
        read += query[position] != N
    if read < MIN_BASES:
        return Outcome.TOO_SHORT, query, nothing
    outcome, anchors = Outcome.FORWARD, chain(find_anchors(query, reference, index))
    if 2 * _anchored(anchors) < read:
        turned = np.empty_like(query)
        for position in range(len(query)):
            turned[position] = COMPLEMENT[query[len(query) - 1 - position]]
        other = chain(find_anchors(turned, reference, index))
        if _anchored(other) > _anchored(anchors):
            outcome, query, anchors = Outcome.REVERSED, turned, other
    if _anchored(anchors) < max(_MIN_ANCHORED_SHARE * read, _MIN_ANCHORED_KMERS * index.k):
        outcome = Outcome.NO_MATCH
    return outcome, query, anchors


@compiled
def _anchored(anchors: np.ndarray) -> int:
    total = 0
    for anchor in range(len(anchors)):
        total += anchors[anchor, LENGTH]
    return total


@compiled
def _is_plain(query: np.ndarray, start: int, end: int, reference: np.ndarray, diagonal: int) -> bool:
    """Whether query[start:end] fits this diagonal so well that no gap could improve it."""
    if start + diagonal < 0 or end + diagonal > len(reference):
        return False
    mismatches = 0
    for position in range(start, end):
        mismatches += query[unsigned(position)] & reference[unsigned(position + diagonal)] == 0
    return mismatches <= _PLAIN_MISMATCHES


@compiled
def _merge_plain(query: np.ndarray, reference: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Join anchors, in place, into gapless blocks, and stretch the outer ones to the ends where that is plain too."""
    last = 0
    for this in range(1, len(anchors)):
        diagonal = anchors[last, SITE] - anchors[last, QUERY]
        position, reached = anchors[this, QUERY], anchors[last, QUERY] + anchors[last, LENGTH]
        if anchors[this, SITE] - position == diagonal and _is_plain(query, reached, position, reference, diagonal):
            anchors[last, LENGTH] = position + anchors[this, LENGTH] - anchors[last, QUERY]
        else:
            last += 1
            for column in range(3):
                anchors[last, column] = anchors[this, column]
    position, site = anchors[last, QUERY], anchors[last, SITE]
    if _is_plain(query, position + anchors[last, LENGTH], len(query), reference, site - position):
        anchors[last, LENGTH] = len(query) - position
    position, site = anchors[0, QUERY], anchors[0, SITE]
    if _is_plain(query, wide(0), position, reference, site - position):
        anchors[0, QUERY], anchors[0, SITE], anchors[0, LENGTH] = 0, site - position, anchors[0, LENGTH] + position
    return anchors[: last + 1]


@compiled
def _follow_chain(
    query: np.ndarray,
    reference: np.ndarray,
    blocks: np.ndarray,
    scoring: Scoring,
    cache: StretchCache,
    events: np.ndarray,
) -> int:
    """Read the blocks column by column, and align what lies between them. Returns the number of events written."""
    count = position = site = wide(0)  # all before `position` and `site` is done
    low = high = blocks[0, SITE] - blocks[0, QUERY]  # the diagonals that the next stretch must allow
    for block in range(len(blocks)):
        start, diagonal = blocks[block, QUERY], blocks[block, SITE] - blocks[block, QUERY]
        end = start + blocks[block, LENGTH]
        low, high = min(low, diagonal), max(high, diagonal)
        first, last = start + _MARGIN if start else 0, end - _MARGIN if end < len(query) else end
        if first >= last:
            if position > 0 and start - position < _LONGEST_JOINED_STRETCH and block + 1 < len(blocks):
                continue  # too short to trust between two hard stretches
            first = (start + end) // 2
            last = first + 1
        slack, corner = _BAND if position else _END_BAND, site - position
        stretch = Stretch(site, first + diagonal, low - corner - slack, high - corner + slack, position == 0, False)
        count = extend(events, count, align_cached(query[position:first], reference, stretch, scoring, cache))
        count = _append_gapless(events, count, query[first:last], reference, first + diagonal)
        position, site, low, high = last, last + diagonal, diagonal, diagonal
    tail = Stretch(site, len(reference), -_END_BAND, _END_BAND, False, True)
    return extend(events, count, align_cached(query[position:], reference, tail, scoring, cache))


@compiled
def _append_gapless(events: np.ndarray, count: int, bases: np.ndarray, reference: np.ndarray, site: int) -> int:
    """Append the events of bases that lie on the reference from `site` on, one to a column. Returns the new count."""
    at = wide(0)
    while True:
        at += match_length(bases, at, reference, site + at, len(bases) - at)
        if at == len(bases):
            return count
        end = at + 1
        if bases[at] == N:
            while end < len(bases) and bases[unsigned(end)] == N and reference[unsigned(site + end)] != N:
                end += 1
        count = append(events, count, kind_of(bases[at]), site + at, site + end, bases[at])
        at = end
