"""Simulated damage. Each kind overwrites some stretches: with N, with the reference, or with another genome."""

from typing import Literal

import numpy as np

from varclass.genome.bases import BASE_NUMBER, N
from varclass.genome.events import AMBIGUOUS, BASE, END, KIND, MISSING, START, Genomes, append, tidy
from varclass.genome.reference import Reference
from varclass.jit.compiled import compiled, wide, with_room
from varclass.lineage.simulate.differences import base_at, differing_sites

Damage = Literal["none", "dropout", "backfill", "contamination", "fragment"]
# A splice of two genomes is no damage, but training must learn to tell it from contamination.
NONE, DROPOUT, BACKFILL, CONTAMINATION, SPLICE, FRAGMENT = range(6)
# For each kind in training: how often it comes, and the least and the most of a genome that it takes.
_TRAINING_MIX = np.array(
    [(0.44, 0, 0), (0.13, 0.05, 0.7), (0.15, 0.02, 0.22), (0.18, 0.02, 0.22), (0.02, 0.03, 0.97), (0.08, 0.6, 0.97)]
)
_AMPLICON_BASES = (250, 1600)
_OFF_GENE_FRAGMENTS = 0.3  # how often a fragment is any window, and not the main gene
_ADDED_DROPOUT = 0.15  # how often a backfilled, contaminated or spliced genome loses amplicons too
_MOST_ADDED_DROPOUT = 0.3  # of the genome
_HEAVY_BACKFILL, _MOST_BACKFILL = 0.15, 0.6  # a pipeline that backfills does so however much was lost
_BLENDED = 0.12  # how often a contaminant leaves ambiguity codes, and not its own bases
_LEAST_FROM_EACH_PARENT = 4  # sites: with fewer, a splice is just one parent with a few changes
_FEWEST_AMPLICONS = 8


def damaged(
    genome: np.ndarray, kind: Damage, share: float, other: np.ndarray, reference: Reference, rng: np.random.Generator
) -> np.ndarray:
    """Damage about `share` of a genome. `other` is the contaminant, and a fragment is the main gene if there is one."""
    length = len(reference)
    if kind == "fragment":
        return cut_to(genome, reference.main_gene_span or _window(length, float(share), rng), length)
    if kind == "none":
        return genome
    donor = {"dropout": _all_missing(length), "backfill": genome[:0], "contamination": other}[kind]
    return overwrite(genome, donor, _amplicons(length, float(share), rng), length)


def damaged_at_random(
    genomes: Genomes, partners: np.ndarray, reference: Reference, rng: np.random.Generator
) -> tuple[Genomes, np.ndarray]:
    """The mix that training sees, and each genome's kind. `partners` says which genome contaminates or joins each."""
    gene = reference.main_gene_span or (0, 0)
    events, offsets, kinds = _damage_all(genomes.events, genomes.offsets, partners, reference.sequence, gene, rng)
    return Genomes(events, offsets), kinds


@compiled
def _damage_all(
    events: np.ndarray,
    offsets: np.ndarray,
    partners: np.ndarray,
    reference: np.ndarray,
    gene: tuple[int, int],
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    size, length = len(partners), len(reference)
    all_events, new_offsets, kinds = np.empty_like(events), np.zeros(size + 1, np.int64), np.empty(size, np.int64)
    for index, partner in enumerate(partners):
        genome, other = events[offsets[index] : offsets[index + 1]], events[offsets[partner] : offsets[partner + 1]]
        kind, share = _draw_damage(rng)
        if kind == DROPOUT:
            genome = overwrite(genome, _all_missing(length), _amplicons(length, share, rng), length)
        elif kind == FRAGMENT:
            is_gene = gene[1] > gene[0] and rng.random() >= _OFF_GENE_FRAGMENTS
            genome = cut_to(genome, gene if is_gene else _window(length, share, rng), length)
        elif kind == BACKFILL:
            genome = overwrite(genome, genome[:0], _amplicons(length, share, rng), length)
        elif kind == CONTAMINATION:
            contaminated = overwrite(genome, other, _amplicons(length, share, rng), length)
            genome = _blended(genome, contaminated, reference) if rng.random() < _BLENDED else contaminated
        elif kind == SPLICE:
            sites, cut = differing_sites(genome, other), int(share * length)
            if _LEAST_FROM_EACH_PARENT <= np.searchsorted(sites, cut) <= len(sites) - _LEAST_FROM_EACH_PARENT:
                genome = overwrite(genome, other, np.array([cut]), length)
            else:
                kind = NONE
        if BACKFILL <= kind <= SPLICE and rng.random() < _ADDED_DROPOUT:
            lost = _amplicons(length, _MOST_ADDED_DROPOUT * rng.random(), rng)
            genome = overwrite(genome, _all_missing(length), lost, length)
        kinds[index] = kind
        all_events, new_offsets[index + 1] = extended(all_events, new_offsets[index], genome)
    return all_events[: new_offsets[size]], new_offsets, kinds


@compiled
def _blended(genome: np.ndarray, other: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The genome with a code for both bases wherever the other has another."""
    sites = differing_sites(genome, other)
    codes, cuts, count = np.empty((len(sites), 4), np.int32), np.empty(2 * len(sites), np.int64), 0
    for site in sites:
        own, others = base_at(genome, site, reference), base_at(other, site, reference)
        if BASE_NUMBER[own] >= 0 and BASE_NUMBER[others] >= 0:
            cuts[2 * count], cuts[2 * count + 1] = site, site + 1
            count = append(codes, count, wide(AMBIGUOUS), site, site + 1, own | others)
    return overwrite(genome, codes[:count], cuts[: 2 * count], len(reference))


@compiled
def extended(buffer: np.ndarray, used: int, rows: np.ndarray) -> tuple[np.ndarray, int]:
    """Add rows after the first `used`. Returns the buffer, which may be a longer one, and how many it now holds."""
    buffer = with_room(buffer, used + len(rows))
    source, target = rows.reshape(-1), buffer[used:].reshape(-1)
    for index in range(len(source)):
        target[index] = source[index]
    return buffer, used + len(rows)


@compiled
def _draw_damage(rng: np.random.Generator) -> tuple[int, float]:
    """A kind, and its share of the genome."""
    kind, left = 0, rng.random()
    while kind < FRAGMENT and left >= _TRAINING_MIX[kind, 0]:
        kind, left = kind + 1, left - _TRAINING_MIX[kind, 0]
    _, least, most = _TRAINING_MIX[kind]
    if kind == BACKFILL and rng.random() < _HEAVY_BACKFILL:
        most = _MOST_BACKFILL
    return kind, least + (most - least) * rng.random()


@compiled
def cut_to(genome: np.ndarray, span: tuple[int, int], length: int) -> np.ndarray:
    return overwrite(_all_missing(length), genome, np.array(span), length)


@compiled
def _all_missing(length: int) -> np.ndarray:
    events = np.empty((1, 4), np.int32)
    events[0, KIND], events[0, START], events[0, END], events[0, BASE] = MISSING, 0, length, N
    return events


@compiled
def _window(length: int, share: float, rng: np.random.Generator) -> tuple[int, int]:
    kept = max(int(length * (1 - share)), 1)
    start = int(rng.random() * (length - kept + 1))
    return start, start + kept


@compiled
def _amplicons(length: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """Rising cuts around a random choice of equal, abutting amplicons."""
    shortest, longest = _AMPLICON_BASES
    size = min(int(shortest * (longest / shortest) ** rng.random()), length // _FEWEST_AMPLICONS)
    first = -int(rng.random() * size)
    count = (length - first + size - 1) // size
    wanted = min(int(share * count + rng.random()), count)  # rounded at random, so that the mean share is right
    cuts, chosen = np.empty(2 * wanted, np.int64), 0
    for amplicon in range(count):
        # With this chance for each in turn, every choice of `wanted` is equally likely.
        if rng.random() * (count - amplicon) < wanted - chosen:
            start = first + amplicon * size
            cuts[2 * chosen], cuts[2 * chosen + 1] = max(start, 0), min(start + size, length)
            chosen += 1
    return cuts


@compiled
def overwrite(genome: np.ndarray, donor: np.ndarray, cuts: np.ndarray, length: int) -> np.ndarray:
    """Switch between the genome and the donor at each of the rising cuts, starting with the genome."""
    events, count = np.empty((len(genome) + len(donor) + len(cuts) + 1, 4), np.int32), 0
    for piece in range(len(cuts) + 1):
        low, high = cuts[piece - 1] if piece else 0, cuts[piece] if piece < len(cuts) else length + 1
        source = donor if piece % 2 else genome
        for row in range(len(source) if low < high else 0):
            start, end = wide(source[row, START]), wide(source[row, END])
            if start < high and (end > low or start == low):
                count = append(events, count, source[row, KIND], max(start, low), min(end, high), source[row, BASE])
    tidied = np.empty((count, 4), np.int32)
    return tidied[: tidy(events[:count], tidied)]
