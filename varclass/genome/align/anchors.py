"""Exact matches between a sequence and the reference, and the best chain through them."""

import math
from typing import NamedTuple

import numpy as np

from varclass.genome.bases import BASE_NUMBER
from varclass.jit.compiled import compiled, unsigned
from varclass.jit.scanning import STRIDE, common_prefix

QUERY, SITE, LENGTH = range(3)  # the columns of an anchor
_EMPTY, _REPEATED = -1, -2
_LOOKBACK = 48  # predecessors tried for each anchor: the latest ones, and last of all the best so far
_JUMP_COST, _DOUBLING_COST = 6, 2  # in matched bases: for leaving a diagonal, and for each doubling of the distance
_HASH_MULTIPLIER = 0x9E3779B1  # Knuth's: 2³² over the golden ratio


class KmerIndex(NamedTuple):
    """An open-addressed hash table from each k-mer of the reference to its site."""

    k: int
    kmers: np.ndarray
    sites: np.ndarray


def index_reference(reference: np.ndarray) -> KmerIndex:
    # Long enough that under 1 in 256 lookups hits by chance, and short enough to anchor a divergent genome.
    k = math.ceil(math.log(len(reference), 4)) + 4
    size = 1 << (3 * len(reference)).bit_length()
    index = KmerIndex(k, np.zeros(size, np.int64), np.full(size, _EMPTY, np.int32))
    _fill(index, reference)
    return index


@compiled
def _rolled(kmer: int, base_number: int, k: int) -> int:
    """The k-mer one base further on, at two bits a base."""
    return (kmer << 2 | base_number & 3) & ((1 << 2 * k) - 1)


@compiled
def _slot(kmers: np.ndarray, sites: np.ndarray, kmer: int) -> int:
    last = len(sites) - 1
    slot = (kmer * _HASH_MULTIPLIER >> 15) & last
    while sites[slot] != _EMPTY and kmers[slot] != kmer:
        slot = (slot + 1) & last
    return slot


@compiled
def _fill(index: KmerIndex, reference: np.ndarray) -> None:
    kmer = run = 0
    for site in range(len(reference)):
        number = BASE_NUMBER[reference[site]]
        run = run + 1 if number >= 0 else 0
        kmer = _rolled(kmer, number, index.k)
        if run >= index.k:
            slot = _slot(index.kmers, index.sites, kmer)
            index.sites[slot] = site + 1 - index.k if index.sites[slot] == _EMPTY else _REPEATED
            index.kmers[slot] = kmer


@compiled
def match_length(query: np.ndarray, position: int, reference: np.ndarray, site: int, limit: int) -> int:
    """How many bases agree from here on, up to `limit`."""
    length = 0
    while length + STRIDE <= limit:
        agreeing = common_prefix(query, position + length, reference, site + length)
        if agreeing < STRIDE:
            return length + agreeing
        length += STRIDE
    while length < limit and query[position + length] == reference[site + length]:
        length += 1
    return length


@compiled
def find_anchors(query: np.ndarray, reference: np.ndarray, index: KmerIndex) -> np.ndarray:
    """Run along each exact match, and look up k-mers again after it."""
    k, kmers, sites = index
    anchors = np.empty((len(query) // k, 3), np.int64)
    count = position = kmer = run = 0
    while position < len(query):
        number = BASE_NUMBER[query[unsigned(position)]]
        position += 1
        run = run + 1 if number >= 0 else 0
        kmer = _rolled(kmer, number, k)
        if run < k:
            continue
        site = sites[_slot(kmers, sites, kmer)]
        if site >= 0:
            more = match_length(
                query, position, reference, site + k, min(len(query) - position, len(reference) - site - k)
            )
            anchors[count, QUERY], anchors[count, SITE], anchors[count, LENGTH] = position - k, site, k + more
            count += 1
            position += more
            run = 0
    return anchors[:count]


@compiled
def chain(anchors: np.ndarray) -> np.ndarray:
    """The collinear anchors that match most bases, trimmed so that none overlaps another.

    Leaving a diagonal costs more than a short match earns, so a k-mer that a mutation made to recur elsewhere can't
    pull the alignment away.
    """
    scores = np.empty(len(anchors), np.int64)
    previous = np.full(len(anchors), -1, np.int64)
    best = -1
    for this in range(len(anchors)):
        site, length = anchors[this, SITE], anchors[this, LENGTH]
        scores[this] = length
        for back in range(1, min(this, _LOOKBACK) + 1):
            other = this - back if back < _LOOKBACK else best
            if scores[best] + length <= scores[this]:
                break
            overlap = max(anchors[other, SITE] + anchors[other, LENGTH] - site, 0)
            jump = abs(site - anchors[this, QUERY] - anchors[other, SITE] + anchors[other, QUERY])
            cost = 0 if jump == 0 else _JUMP_COST + int(_DOUBLING_COST * math.log2(jump))
            score = scores[other] + length - overlap - cost
            if overlap < length and score > scores[this]:
                scores[this], previous[this] = score, other
        if best < 0 or scores[this] > scores[best]:
            best = this
    chained = np.empty_like(anchors)
    first = len(anchors)
    while best >= 0:
        first -= 1
        other = previous[best]
        overlap = max(anchors[other, SITE] + anchors[other, LENGTH] - anchors[best, SITE], 0) if other >= 0 else 0
        chained[first, QUERY] = anchors[best, QUERY] + overlap
        chained[first, SITE] = anchors[best, SITE] + overlap
        chained[first, LENGTH] = anchors[best, LENGTH] - overlap
        best = other
    return chained[first:]
