"""Where a labelled genome belongs among the haplotypes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from varclass.genome.bases import GAP
from varclass.genome.changes import key_bases, keys_of
from varclass.genome.events import Genomes, LabelledGenome
from varclass.lineage.readout import ABSENT, SEEN, best_haplotypes, compare, observe, plain_scores
from varclass.lineage.scheme.labels import ANY_DAY, Labels
from varclass.lineage.scheme.scheme import Scheme, contrast

_BATCH = 128
_LATER_HAPLOTYPES_TRIED = 5


class Placement(NamedTuple):
    haplotype: int  # the nearest that its label allows
    nearest: int  # the nearest of all
    differences: frozenset[int]  # the keys that the genome adds, and minus the keys that it lacks
    unknown_seen: list[int]  # of the keys that are unknown for the haplotype's lineage
    unknown_absent: list[int]


def place(scheme: Scheme, genomes: Sequence[LabelledGenome]) -> Iterator[Placement]:
    labels, tree = Labels(scheme), scheme.tree
    for start in range(0, len(genomes), _BATCH):
        batch = genomes[start : start + _BATCH]
        observed, (lineages, days) = observe(Genomes.of([one.events for one in batch]), tree), labels.numbered(batch)
        scores = plain_scores(observed, tree, scheme.tiles)
        nearest = best_haplotypes(scores)
        chosen, odd = nearest.copy(), np.flatnonzero(tree.lineages[nearest] != lineages)
        named = labels.allowed(lineages[odd], np.full(len(odd), ANY_DAY))
        later = labels.allowed(lineages[odd], days[odd]) | labels.later_roots(days[odd])
        for column, lane in enumerate(odd.tolist()):
            chosen[lane] = _choose(
                scheme, scores[:, lane], observed.states[:, lane], named[:, column], later[:, column]
            )
        fit = compare(observed, chosen, tree)
        for lane, haplotype in enumerate(chosen.tolist()):
            states, unknown = observed.states[:, lane], scheme.unknown_for(tree.lineages[haplotype])
            unexpected = ~fit.expected[observed.offsets[lane] : observed.offsets[lane + 1]]
            carried = scheme.tokens_of(haplotype)
            added, lacking = keys_of(batch[lane].events[unexpected], tree.masked), carried[states[carried] == ABSENT]
            yield Placement(
                haplotype,
                int(nearest[lane]),
                frozenset([*added.tolist(), *(-tree.keys[lacking]).tolist()]),
                *(tree.keys[unknown[states[unknown] == state]].tolist() for state in (SEEN, ABSENT)),
            )


def _choose(scheme: Scheme, scores: np.ndarray, states: np.ndarray, named: np.ndarray, later: np.ndarray) -> int:
    """A lineage that was designated after the label takes the genome only if it lacks none of that one's changes."""
    own = int(np.where(named, scores, -np.inf).argmax())
    better = np.flatnonzero(later & (scores > scores[own]))
    for haplotype in better[np.argsort(-scores[better])][:_LATER_HAPLOTYPES_TRIED].tolist():
        gained = np.flatnonzero(contrast(scheme.tree, haplotype, own) > 0)
        gained = np.setdiff1d(gained, scheme.unknown_for(scheme.tree.lineages[haplotype]))
        if not ((states[gained] == ABSENT) & (key_bases(scheme.tree.keys[gained]) != GAP)).any():
            return haplotype
    return own
