"""Genomes of the training set, kept from a model and then damaged, on which to choose. No validation genome is used."""

import pickle
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from shared_data import draft_and_genomes

from varclass.evaluation.agreement import Referee
from varclass.genome.events import LabelledGenome
from varclass.genome.reference import Reference
from varclass.io.results import Result
from varclass.lineage.scheme.draft import Draft
from varclass.lineage.simulate.damage import Damage, damaged, overwrite
from varclass.lineage.simulate.differences import differing_sites

TUNING_GENOMES = 4000
DAMAGE: dict[Damage, float] = {"none": 0, "dropout": 0.4, "backfill": 0.12, "contamination": 0.12, "fragment": 0}


class TuningSplit(NamedTuple):
    draft: Draft  # of the published definitions alone
    training: list[LabelledGenome]
    tuning: list[LabelledGenome]


def tuning_split(shared: Path, work: Path) -> TuningSplit:
    """Each call gives a fresh draft, as training changes it."""
    return pickle.loads(_pickled_split(shared, work))


@cache
def _pickled_split(shared: Path, work: Path) -> bytes:
    path = work / "tuning.pickle"
    if not path.exists():
        draft, genomes = draft_and_genomes(shared)
        shuffled = [genomes[index] for index in np.random.default_rng(0).permutation(len(genomes))]
        path.write_bytes(pickle.dumps(TuningSplit(draft, shuffled[TUNING_GENOMES:], shuffled[:TUNING_GENOMES])))
    return path.read_bytes()


def damaged_copies(genomes: Sequence[LabelledGenome], kind: Damage, reference: Reference) -> list[np.ndarray]:
    rng = np.random.default_rng(1)
    return [
        damaged(one.events, kind, DAMAGE[kind], genomes[index - 1].events, reference, rng)
        for index, one in enumerate(genomes)
    ]


class Splice(NamedTuple):
    events: np.ndarray
    parents: tuple[LabelledGenome, LabelledGenome]


def spliced_pairs(genomes: Sequence[LabelledGenome], reference: Reference) -> list[Splice]:
    """New recombinants, of genomes that differ at 20 sites or more, with a quarter of those at least on each side."""
    rng, spliced = np.random.default_rng(2), []
    for left, right in pairwise(genomes[:1000]):
        if len(sites := differing_sites(left.events, right.events)) >= 20:
            cut = sites[[int(rng.uniform(0.25, 0.75) * len(sites))]]
            spliced.append(Splice(overwrite(left.events, right.events, cut, len(reference)), (left, right)))
    return spliced


def outcomes(referee: Referee, genomes: Sequence[LabelledGenome], results: Sequence[Result]) -> Counter[str]:
    """The share with each."""
    judged = Counter(
        referee.judge(result.lineage, result.confidence, genome.label, genome.as_of).outcome
        for genome, result in zip(genomes, results, strict=True)
    )
    return Counter({outcome: count / len(genomes) for outcome, count in judged.items()})
