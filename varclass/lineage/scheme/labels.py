"""What a label allows. An old one means "this lineage, or a descendant named later"."""

from collections.abc import Sequence

import numpy as np

from varclass.genome.events import LabelledGenome
from varclass.jit.compiled import compiled
from varclass.lineage.scheme.scheme import Scheme

ANY_DAY = 99_999_999  # a label of this day knows every lineage


class Labels:
    def __init__(self, scheme: Scheme) -> None:
        self._scheme = scheme
        self._designated = np.array([_day_number(facts.designated) for facts in scheme.facts])
        self._root_designated = self._designated[scheme.hierarchy.roots][scheme.haplotypes.lineages]
        # A lineage whose haplotype merged into an ancestor's can only be called by that ancestor's name.
        self.callable = np.arange(len(scheme.facts))
        for lineage in np.setdiff1d(self.callable, scheme.haplotypes.lineages):
            self.callable[lineage] = scheme.haplotypes.lineages[scheme.facts[lineage].founder]

    def numbered(self, genomes: Sequence[LabelledGenome]) -> tuple[np.ndarray, np.ndarray]:
        """Each label's lineage, and its day as YYYYMMDD."""
        numbers = self._scheme.hierarchy.numbers
        lineages = self.callable[np.array([numbers[genome.label] for genome in genomes], np.int64)]
        days = np.array([_day_number(genome.as_of) or ANY_DAY for genome in genomes], np.int64)
        return lineages, np.maximum(days, self._designated[lineages])

    def allowed(self, lineages: np.ndarray, days: np.ndarray) -> np.ndarray:
        """Which haplotypes each numbered label allows: (H, B)."""
        by_lineage = _allowed_lineages(lineages, days, self._scheme.hierarchy.parents, self._designated)
        return by_lineage.take(self._scheme.haplotypes.lineages, axis=0)

    def later_roots(self, days: np.ndarray) -> np.ndarray:
        """The haplotypes of recombinants designated after each day, which a label can't rule out: (H, B)."""
        return self._root_designated[:, None] > days


def _day_number(day: str) -> int:
    return int(day.replace("-", "").ljust(8, "0"))


@compiled
def _allowed_lineages(
    lineages: np.ndarray, days: np.ndarray, parents: np.ndarray, designated: np.ndarray
) -> np.ndarray:
    allowed = np.zeros((len(parents), len(lineages)), np.bool_)
    for lane, label in enumerate(lineages):
        allowed[label, lane] = True
        # Lineages are numbered depth first, so the label's descendants follow it in a run.
        for lineage in range(label + 1, len(parents)):
            if parents[lineage] < label:
                break
            allowed[lineage, lane] = allowed[parents[lineage], lane] and designated[lineage] > days[lane]
    return allowed
