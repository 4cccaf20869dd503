"""Simulated runs, with the truth about each genome: for the example, for tests, and for trying a pipeline."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from varclass.genome import bases
from varclass.genome.events import apply_events
from varclass.genome.lineages import UNASSIGNED
from varclass.io.fasta import Record
from varclass.lineage.scheme.scheme import Scheme
from varclass.lineage.simulate.damage import Damage, damaged
from varclass.lineage.simulate.genomes import Simulator, mixed, spliced

_SHARES: dict[Damage, float] = {"none": 0, "dropout": 0.4, "backfill": 0.12, "contamination": 0.12, "fragment": 0.85}
_MIXED_SHARE = 0.7


class Truth(NamedTuple):
    strain: str
    lineage: str
    date: str
    damage: str
    second_lineage: str  # the contaminant, the minor part of a mixture, or a recombinant's right parent
    breakpoint: int | None


def simulate_run(
    scheme: Scheme,
    count: int,
    lineages: Sequence[str],
    damage: str,
    share: float | None,
    private: int | None,
    seed: int,
) -> Iterator[tuple[Record, Truth]]:
    """The named lineages take turns, each partnered by the next. With none named, they come at natural frequencies."""
    rng = np.random.default_rng(seed)
    simulator = Simulator(scheme)
    reference = scheme.reference
    hierarchy = scheme.hierarchy
    founders = [scheme.facts[scheme.lineage_number(name)].founder for name in lineages]

    def draw(turn: int) -> tuple[np.ndarray, int]:
        while True:
            haplotype = founders[turn % len(founders)] if founders else simulator.haplotype(rng)
            lineage = scheme.haplotypes.lineages[haplotype]
            if founders or hierarchy.names[lineage] != UNASSIGNED:
                return simulator.genome(haplotype, rng, private), lineage

    for turn in range(count):
        (genome, lineage), (other, second), site = draw(turn), draw(turn + 1), None
        if damage == "mixture":
            genome = mixed(genome, other, _MIXED_SHARE if share is None else share, reference, rng)
        elif damage == "recombinant":
            site = int(rng.uniform(0.25, 0.75) * len(reference))
            genome = spliced(genome, other, site, reference)
        else:
            kind = next(kind for kind in _SHARES if kind == damage)
            genome = damaged(genome, kind, _SHARES[kind] if share is None else share, other, reference, rng)
        name, facts = f"simulated-{seed}-{turn + 1}", scheme.facts[lineage]
        partner = hierarchy.names[second] if damage in ("mixture", "recombinant", "contamination") else ""
        start = max(facts.first_seen, facts.designated)
        date = str(np.datetime64(start, "D") + rng.integers(60)) if start else ""
        record = Record(name, bases.decode(apply_events(reference.sequence, genome)).encode())
        yield record, Truth(name, hierarchy.names[lineage], date, damage, partner, site)
