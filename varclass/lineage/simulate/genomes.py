"""Simulated genomes: a scheme's haplotypes with private changes of their own."""

import math
from typing import NamedTuple

import numpy as np

from varclass.genome.bases import BASE_NUMBER, GAP
from varclass.genome.changes import BASE_MASK, key_bases
from varclass.genome.events import AMBIGUOUS, DELETION, END, START, SUBSTITUTION, append, lay_over
from varclass.genome.lineages import NO_PARENT
from varclass.genome.reference import Reference
from varclass.jit.compiled import compiled, wide
from varclass.lineage.scheme.scheme import Scheme, Tree, contrast
from varclass.lineage.simulate.damage import cut_to, overwrite

_MEAN_PRIVATE_CHANGES = 4.0
_RECURRING_SHARE = 0.6  # of private changes: most fall on sites that have changed elsewhere in the tree
_UNSEQUENCED_SHARE = 0.004  # at most, at each end


class Population(NamedTuple):
    """What genomes are drawn from, as compiled code reads it."""

    tree: Tree
    reference: np.ndarray
    haplotype_totals: np.ndarray  # (H) running totals of the haplotypes' chances
    recurrence_totals: np.ndarray  # (V) the same of each substitution's chance to arise again


def population_of(scheme: Scheme, natural: bool = True) -> Population:
    """Haplotypes come by natural frequency, or with the rare ones given more of a chance."""
    chances = scheme.weights if natural else np.sqrt(scheme.weights)
    recurrences = scheme.origins * (key_bases(scheme.tree.keys) != GAP)
    return Population(scheme.tree, scheme.reference.sequence, np.cumsum(chances), np.cumsum(recurrences, dtype=float))


class Simulator:
    def __init__(self, scheme: Scheme) -> None:
        self._population = population_of(scheme)

    def haplotype(self, rng: np.random.Generator) -> int:
        return draw(self._population.haplotype_totals, rng)

    def genome(self, haplotype: int, rng: np.random.Generator, private: int | None = None) -> np.ndarray:
        return simulate_genome(self._population, haplotype, usual_private(rng) if private is None else private, rng)


@compiled
def draw(totals: np.ndarray, rng: np.random.Generator) -> int:
    """An index, by the chances whose running totals these are."""
    return wide(np.searchsorted(totals, rng.random() * totals[-1], side="right"))


@compiled
def usual_private(rng: np.random.Generator) -> int:
    """A geometric count."""
    return int(math.log1p(-rng.random()) / math.log(_MEAN_PRIVATE_CHANGES / (1 + _MEAN_PRIVATE_CHANGES)))


@compiled
def simulate_genome(population: Population, haplotype: int, private: int, rng: np.random.Generator) -> np.ndarray:
    tree, length = population.tree, len(population.reference)
    carried = contrast(tree, haplotype, wide(NO_PARENT))
    events, count = np.empty((len(carried), 4), np.int32), 0
    for token in range(len(carried)):
        if carried[token]:
            base = tree.keys[token] & BASE_MASK
            kind = DELETION if base == GAP else SUBSTITUTION
            count = append(events, count, kind, tree.starts[token], tree.ends[token], base)
    genome = events[:count]
    for _ in range(private):
        site, base = _private_substitution(population, rng)
        genome = _substituted(genome, site, base)
    longest_end = int(_UNSEQUENCED_SHARE * length) + 1
    return cut_to(genome, (int(rng.random() * longest_end), length - int(rng.random() * longest_end)), length)


@compiled
def part_way(genome: np.ndarray, child: int, tree: Tree, rng: np.random.Generator) -> np.ndarray:
    """A genome of the child's parent, with some but not all of the substitutions that the child gained."""
    edges = np.arange(tree.edge_offsets[child], tree.edge_offsets[child + 1])
    gained = tree.edge_tokens[edges][tree.edge_signs[edges] > 0]
    gained = gained[tree.keys[gained] & BASE_MASK != GAP]
    lacking, share = int(rng.random() * len(gained)), rng.random()
    for index, token in enumerate(gained):
        if index != lacking and rng.random() < share:
            genome = _substituted(genome, tree.starts[token], tree.keys[token] & BASE_MASK)
    return genome


@compiled
def _private_substitution(population: Population, rng: np.random.Generator) -> tuple[int, int]:
    """Its site and its base."""
    tree, reference, _, recurrences = population
    if len(recurrences) and recurrences[-1] and rng.random() < _RECURRING_SHARE:
        token = draw(recurrences, rng)
        return tree.starts[token], tree.keys[token] & BASE_MASK
    site = int(rng.random() * len(reference))
    return site, 1 << (BASE_NUMBER[reference[site]] + 1 + int(rng.random() * 3)) % 4


@compiled
def _substituted(genome: np.ndarray, site: int, base: int) -> np.ndarray:
    """The genome with one more substitution, in place of any change at that site."""
    events, count, is_placed = np.empty((len(genome) + 1, 4), np.int32), 0, False
    for row in range(len(genome) + 1):
        if not is_placed and (row == len(genome) or genome[row, END] > site):
            count, is_placed = append(events, count, wide(SUBSTITUTION), site, site + 1, base), True
        if row < len(genome) and not genome[row, START] <= site < genome[row, END]:
            for column in range(4):
                events[count, column] = genome[row, column]
            count += 1
    return events[:count]


def spliced(left: np.ndarray, right: np.ndarray, site: int, reference: Reference) -> np.ndarray:
    return overwrite(left, right, np.array([site]), len(reference))


def mixed(
    major: np.ndarray, minor: np.ndarray, share: float, reference: Reference, rng: np.random.Generator
) -> np.ndarray:
    """The major genome, with ambiguity codes at `share` of the sites where the minor one has another base."""
    one, other = reference.sequence.copy(), reference.sequence.copy()
    lay_over(one, major)
    lay_over(other, minor)
    sites = np.flatnonzero((one != other) & (BASE_NUMBER[one] >= 0) & (BASE_NUMBER[other] >= 0))
    sites = sites[rng.random(len(sites)) < share]
    codes = np.column_stack([np.full(len(sites), AMBIGUOUS), sites, sites + 1, (one | other)[sites]]).astype(np.int32)
    return overwrite(major, codes, np.column_stack([sites, sites + 1]).ravel(), len(reference))
