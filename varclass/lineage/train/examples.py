"""The genomes that training draws, real and simulated, each with a leave-one-out prior.

A labelled genome has added to its haplotype's count, and may be why that haplotype exists. A new genome has no such
help, so while a genome is scored its own part of the prior is taken out again.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from varclass.genome.events import DELETION, KIND, MISSING, Genomes, LabelledGenome
from varclass.genome.lineages import NO_PARENT
from varclass.jit.compiled import compiled, wide
from varclass.lineage.scheme.from_genomes import MIN_RECURRENCE
from varclass.lineage.scheme.labels import ANY_DAY, Labels
from varclass.lineage.scheme.scheme import Scheme
from varclass.lineage.simulate.damage import extended
from varclass.lineage.simulate.genomes import Population, draw, part_way, population_of, simulate_genome, usual_private
from varclass.lineage.train.hiding import HIDDEN_SCORE, Hider

_SIMULATED_SHARE = 0.1  # beside real genomes, so that lineages without any are practised too
_ENOUGH_REAL = 2000  # with fewer real genomes than this, simulated ones make up the difference
_HIDDEN_TIPS = 0.5  # how often a simulated genome's tip is hidden, to stand in for a real genome that the tree lacks
# Simulated genomes are made as untidy as real ones: how often one lies part of the way along a branch, or has reverted
# a change.
_PART_WAY, _REVERTED = 0.2, 0.05
_WITHOUT_DELETIONS = 0.04  # how often any genome loses them all, as with a pipeline that reports none


class Truths(NamedTuple):
    """By genome."""

    lineages: np.ndarray  # or NO_PARENT, for none of these
    days: np.ndarray  # of the labels
    own: np.ndarray  # the haplotype that the genome itself added to
    own_shifts: np.ndarray  # the change to that log prior that takes the genome out again
    hidden: np.ndarray  # (2, B) the run of lineages that the scheme is taken to lack


class Examples:
    def __init__(self, scheme: Scheme, genomes: Sequence[LabelledGenome], own: Sequence[int] | None) -> None:
        """`own` is the haplotype at which each genome was counted, or None for genomes that were held out."""
        self.scheme, self.labels, self.real_genomes = scheme, Labels(scheme), len(genomes)
        self._real = Genomes.of([genome.events for genome in genomes])
        self._population = population_of(scheme, natural=not genomes)
        self._is_tip, self.hider = _tips_within_lineages(scheme), Hider(scheme)
        self._branch_totals = _branch_totals(scheme, np.diff(self._population.haplotype_totals, prepend=0))
        if own is None:
            self._real_share = float(bool(genomes))
            self._truths = self.held_out_truths(genomes)[:-1]
        else:
            self._real_share = min(len(genomes) / _ENOUGH_REAL, 1) * (1 - _SIMULATED_SHARE)
            places = np.array(own, np.int64)
            self._truths = (*self.labels.numbered(genomes), places, self._leave_one_out_shifts()[places])

    def held_out_truths(self, genomes: Sequence[LabelledGenome]) -> Truths:
        zeros = np.zeros(len(genomes), np.int64)
        return Truths(*self.labels.numbered(genomes), zeros, zeros.astype(np.float32), np.stack([zeros, zeros]))

    def draw(self, size: int, rng: np.random.Generator, hiding: bool = True) -> tuple[Genomes, Truths]:
        """The real genomes come first."""
        chosen = rng.integers(max(self.real_genomes, 1), size=rng.binomial(size, self._real_share))
        events, offsets, haplotypes = _gather(
            self._real.events, self._real.offsets, chosen, self._population, self._branch_totals, size, rng
        )
        is_hidden = self._is_tip[haplotypes] & (rng.random(len(haplotypes)) < _HIDDEN_TIPS)
        simulated = (
            self.scheme.haplotypes.lineages[haplotypes],
            np.full(len(haplotypes), ANY_DAY),
            haplotypes,
            np.float32(HIDDEN_SCORE) * is_hidden,
        )
        lineages, days, own, shifts = (
            np.concatenate([real[chosen], made]) for real, made in zip(self._truths, simulated, strict=True)
        )
        hidden, lineages = self.hider.choose(lineages, rng) if hiding else (np.zeros((2, size), np.int64), lineages)
        return Genomes(events, offsets), Truths(lineages, np.where(hidden[1], ANY_DAY, days), own, shifts, hidden)

    def _leave_one_out_shifts(self) -> np.ndarray:
        """For each haplotype, the change to its log prior without one of its genomes."""
        stored = self.scheme.haplotypes
        shifts = np.log1p(-np.minimum(stored.counts, 1) / self.scheme.weights)
        would_not_be_learnt = self._is_tip & stored.learnt & (stored.counts <= MIN_RECURRENCE)
        return np.where(would_not_be_learnt, HIDDEN_SCORE, shifts).astype(np.float32)


def _tips_within_lineages(scheme: Scheme) -> np.ndarray:
    """The haplotypes with no children and their parent's lineage. Hiding one leaves that lineage callable."""
    parents, lineages = scheme.haplotypes.parents, scheme.haplotypes.lineages
    is_tip = (parents != NO_PARENT) & (lineages == lineages[parents])
    is_tip[parents[parents != NO_PARENT]] = False
    return is_tip


def _branch_totals(scheme: Scheme, chances: np.ndarray) -> np.ndarray:
    """Running totals by haplotype: each one's chance is shared among its children's branches of two changes or more."""
    parents = scheme.haplotypes.parents
    is_long = (np.diff(scheme.haplotypes.edge_offsets) > 1) & (parents != NO_PARENT)
    branches = np.bincount(parents[is_long], minlength=len(parents))
    return np.cumsum(is_long * chances[parents] / branches[parents].clip(min=1))


@compiled
def _gather(
    events: np.ndarray,
    offsets: np.ndarray,
    chosen: np.ndarray,
    population: Population,
    branch_totals: np.ndarray,
    size: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The chosen real genomes, then simulated ones up to `size`. Also returns the haplotypes of those."""
    gathered, ends = np.empty((0, 4), np.int32), np.zeros(size + 1, np.int64)
    haplotypes = np.empty(size - len(chosen), np.int64)
    for index in range(size):
        if index < len(chosen):
            genome = events[offsets[chosen[index]] : offsets[chosen[index] + 1]]
        else:
            genome, haplotypes[index - len(chosen)] = _lifelike_genome(population, branch_totals, rng)
        if rng.random() < _WITHOUT_DELETIONS:
            genome = _without(genome, genome[:, KIND] == DELETION)
        gathered, ends[index + 1] = extended(gathered, ends[index], genome)
    return gathered[: ends[size]], ends, haplotypes


@compiled
def _lifelike_genome(
    population: Population, branch_totals: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    """A simulated genome, and the haplotype whose lineage it has."""
    tree, is_part_way = population.tree, branch_totals[-1] > 0 and rng.random() < _PART_WAY
    drawn = draw(branch_totals if is_part_way else population.haplotype_totals, rng)
    haplotype = wide(tree.parents[drawn]) if is_part_way else drawn
    genome = simulate_genome(population, haplotype, usual_private(rng), rng)
    if is_part_way:
        genome = part_way(genome, drawn, tree, rng)
    is_reverted = np.zeros(len(genome), np.bool_)
    if len(genome) and rng.random() < _REVERTED:
        row = int(rng.random() * len(genome))
        is_reverted[row] = genome[row, KIND] != MISSING
    return _without(genome, is_reverted), haplotype


@compiled
def _without(genome: np.ndarray, is_dropped: np.ndarray) -> np.ndarray:
    kept, count = np.empty_like(genome), 0
    for row in range(len(genome)):
        for column in range(genome.shape[1]):
            kept[count, column] = genome[row, column]
        count += not is_dropped[row]
    return kept[:count]
