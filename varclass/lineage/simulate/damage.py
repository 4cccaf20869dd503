"""Simulated damage. Each kind overwrites some stretches: with N, with the reference, or with another genome."""

from typing import Literal, NamedTuple

import numpy as np

from varclass.genome.bases import N
from varclass.genome.events import BASE, END, KIND, MISSING, START, Genomes, append, tidy
from varclass.genome.reference import Reference
from varclass.jit.compiled import compiled, wide, with_room

Damage = Literal["none", "dropout", "backfill", "contamination", "fragment"]
NONE, DROPOUT, BACKFILL, CONTAMINATION, FRAGMENT = range(5)
# For each kind in training: how often it comes, and the least and the most of a genome that it takes.
_TRAINING_MIX = np.array([(0.3, 0, 0), (0.18, 0.05, 0.7), (0.2, 0.02, 0.22), (0.22, 0.02, 0.22), (0.1, 0.6, 0.97)])
_AMPLICON_BASES = (250, 1600)
_OFF_GENE_FRAGMENTS = 0.3  # how often a fragment is any window, and not the main gene
_ADDED_DROPOUT = 0.15  # how often a backfilled or contaminated genome loses amplicons too
_MOST_ADDED_DROPOUT = 0.3  # of the genome
_FEWEST_AMPLICONS = 8


class FalseStretches(NamedTuple):
    """Where each genome of a batch now holds bases that aren't its own."""

    cuts: np.ndarray  # starts and ends in turn
    offsets: np.ndarray  # (B + 1) into the cuts
    kinds: np.ndarray  # (B) of damage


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
    genomes: Genomes, reference: Reference, rng: np.random.Generator
) -> tuple[Genomes, FalseStretches]:
    """The mix that training sees. A genome's contaminant is the one before it."""
    gene = reference.main_gene_span or (0, 0)
    events, offsets, false = _damage_all(genomes.events, genomes.offsets, len(reference), gene, rng)
    return Genomes(events, offsets), false


@compiled
def _damage_all(
    events: np.ndarray, offsets: np.ndarray, length: int, gene: tuple[int, int], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, FalseStretches]:
    size = len(offsets) - 1
    all_events, new_offsets = np.empty_like(events), np.zeros(size + 1, np.int64)
    all_cuts, cut_offsets, kinds = np.empty(0, np.int64), np.zeros(size + 1, np.int64), np.empty(size, np.int64)
    for index in range(size):
        genome, before = events[offsets[index] : offsets[index + 1]], (index - 1) % size
        kinds[index], share = _draw_damage(rng)
        cut_offsets[index + 1] = cut_offsets[index]
        if kinds[index] == DROPOUT:
            genome = overwrite(genome, _all_missing(length), _amplicons(length, share, rng), length)
        elif kinds[index] == FRAGMENT:
            is_gene = gene[1] > gene[0] and rng.random() >= _OFF_GENE_FRAGMENTS
            genome = cut_to(genome, gene if is_gene else _window(length, share, rng), length)
        elif kinds[index] != NONE:
            donor = events[offsets[before] : offsets[before + 1]] if kinds[index] == CONTAMINATION else genome[:0]
            cuts = _amplicons(length, share, rng)
            genome = overwrite(genome, donor, cuts, length)
            all_cuts, cut_offsets[index + 1] = extended(all_cuts, cut_offsets[index], cuts)
            if rng.random() < _ADDED_DROPOUT:
                lost = _amplicons(length, _MOST_ADDED_DROPOUT * rng.random(), rng)
                genome = overwrite(genome, _all_missing(length), lost, length)
        all_events, new_offsets[index + 1] = extended(all_events, new_offsets[index], genome)
    return all_events[: new_offsets[size]], new_offsets, FalseStretches(all_cuts, cut_offsets, kinds)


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
