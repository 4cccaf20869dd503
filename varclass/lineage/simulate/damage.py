"""Simulated damage. Each kind overwrites some stretches: with N, with the reference, or with another genome."""

from bisect import bisect
from itertools import accumulate
from typing import Literal

import numpy as np

from varclass.genome.bases import N
from varclass.genome.events import BASE, END, KIND, MISSING, START, append, tidy
from varclass.genome.reference import Reference
from varclass.jit.compiled import compiled, wide

Damage = Literal["none", "dropout", "backfill", "contamination", "fragment"]
_AMPLICON_BASES = (250, 1600)
_TRAINING_ODDS: dict[Damage, float] = {
    "none": 0.3,
    "dropout": 0.18,
    "backfill": 0.2,
    "contamination": 0.22,
    "fragment": 0.1,
}
_TRAINING_SHARES: dict[Damage, tuple[float, float]] = {
    "none": (0, 0),
    "dropout": (0.05, 0.7),
    "backfill": (0.02, 0.22),
    "contamination": (0.02, 0.22),
    "fragment": (0.6, 0.97),
}
NO_CUTS = np.empty(0, np.int64)
_OFF_GENE_FRAGMENTS = 0.3  # how often a fragment is any window, and not the main gene
_ADDED_DROPOUT = 0.15  # how often a backfilled or contaminated genome loses amplicons too
_MOST_ADDED_DROPOUT = 0.3  # of the genome
_FEWEST_AMPLICONS = 8
_REFERENCE_ITSELF = np.empty((0, 4), np.int32)  # a genome with no events


def damaged(
    genome: np.ndarray, kind: Damage, share: float, other: np.ndarray, reference: Reference, rng: np.random.Generator
) -> np.ndarray:
    """Damage about `share` of a genome. `other` is the contaminant, and a fragment is the main gene if there is one."""
    length = len(reference)
    if kind == "fragment":
        return cut_to(genome, reference.main_gene_span or _window(length, share, rng), length)
    if kind == "none":
        return genome
    donor = {"dropout": _all_missing(length), "backfill": _REFERENCE_ITSELF, "contamination": other}[kind]
    return overwrite(genome, donor, _amplicons(length, share, rng), length)


def damaged_at_random(
    genome: np.ndarray, other: np.ndarray, reference: Reference, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The mix that training sees. Also returns the cuts around the stretches that now hold false bases."""
    kind = _draw_kind(rng)
    share, length = rng.uniform(*_TRAINING_SHARES[kind]), len(reference)
    if kind == "fragment" and rng.random() < _OFF_GENE_FRAGMENTS:
        return cut_to(genome, _window(length, share, rng), length), NO_CUTS
    if kind not in ("backfill", "contamination"):
        return damaged(genome, kind, share, other, reference, rng), NO_CUTS
    cuts = _amplicons(length, share, rng)
    genome = overwrite(genome, other if kind == "contamination" else _REFERENCE_ITSELF, cuts, length)
    if rng.random() < _ADDED_DROPOUT:
        genome = damaged(genome, "dropout", rng.uniform(0, _MOST_ADDED_DROPOUT), other, reference, rng)
    return genome, cuts


def _draw_kind(rng: np.random.Generator) -> Damage:
    boundaries = list(accumulate(_TRAINING_ODDS.values()))[:-1]
    return list(_TRAINING_ODDS)[bisect(boundaries, rng.random())]


def cut_to(genome: np.ndarray, span: tuple[int, int], length: int) -> np.ndarray:
    return overwrite(_all_missing(length), genome, np.array(span), length)


def _all_missing(length: int) -> np.ndarray:
    return np.array([[MISSING, 0, length, N]], np.int32)


def _window(length: int, share: float, rng: np.random.Generator) -> tuple[int, int]:
    kept = max(int(length * (1 - share)), 1)
    start = int(rng.integers(length - kept + 1))
    return start, start + kept


def _amplicons(length: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """Cuts around a random choice of equal, abutting amplicons."""
    shortest, longest = _AMPLICON_BASES
    size = min(int(shortest * (longest / shortest) ** rng.random()), length // _FEWEST_AMPLICONS)
    starts = np.arange(-int(rng.random() * size), length, size)
    rng.shuffle(starts)
    chosen = starts[: int(share * len(starts) + rng.random())]  # rounded at random, so that the mean share is right
    cuts = np.concatenate([np.maximum(chosen, 0), np.minimum(chosen + size, length)])
    cuts.sort()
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
