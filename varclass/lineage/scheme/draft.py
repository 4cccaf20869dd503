"""A scheme while it is being put together from trees, barcodes and genomes."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from varclass.genome import bases
from varclass.genome.align.aligner import Aligner
from varclass.genome.changes import events_of, keys_of
from varclass.genome.events import lay_over, offsets_of
from varclass.genome.lineages import NO_PARENT, Hierarchy, PangoNames
from varclass.genome.qc import QcRules
from varclass.genome.reference import Reference
from varclass.lineage.scheme.scheme import Haplotypes, LineageFacts, Scheme, Unknown

_ALIGN_BATCH = 64


@dataclass
class Haplotype:
    keys: np.ndarray
    lineage: str
    parent: int = NO_PARENT
    clade: str = ""
    frequency: float = 0.0
    count: int = 0
    learnt: bool = False


class Draft:
    def __init__(self, reference: Reference, qc: QcRules, pango: PangoNames | None) -> None:
        self.reference, self.qc, self.pango = reference, qc, pango
        self.haplotypes: list[Haplotype] = []
        self.facts: dict[str, LineageFacts] = {}
        self.parents: dict[str, str | None] = {}  # of lineages; Pango names overrule these
        self.unknown: dict[str, np.ndarray] = {}  # by lineage: the keys of changes that it may or may not have
        self.successors: dict[str, str] = {}  # of withdrawn names
        self.barcodes: dict[str, np.ndarray] = {}  # the keys of each as it was published, for the audit
        self.updated, self.dataset = "", ""  # the name by which `varclass update` knows its dataset
        self.masked = reference.masked_sites()
        self._aligner = Aligner(reference)
        self._by_keys: dict[bytes, int] = {}
        self._by_lineage: dict[str, list[int]] = defaultdict(list)

    @classmethod
    def of(cls, scheme: Scheme, pango: PangoNames | None) -> "Draft":
        """Reopen a finished scheme. Newer aliases add to its own."""
        known, stored, names = scheme.hierarchy.pango, scheme.haplotypes, scheme.hierarchy.names
        merged = PangoNames({**known.aliases, **pango.aliases}) if known and pango else known or pango
        draft = cls(scheme.reference, scheme.qc, merged)
        draft.updated = scheme.updated
        for index, lineage in enumerate(stored.lineages):
            keys, clade = stored.keys[scheme.tokens_of(index)], scheme.clades[stored.clades[index]]
            weights = float(stored.frequencies[index]), int(stored.counts[index]), bool(stored.learnt[index])
            draft.append(Haplotype(keys, names[lineage], int(stored.parents[index]), clade, *weights))
        for number, (parent, facts) in enumerate(zip(scheme.hierarchy.parents, scheme.facts, strict=True)):
            draft.found(names[number], None if parent == NO_PARENT else names[parent], facts)
            draft.unknown[names[number]] = stored.keys[scheme.unknown_for(number)]
        return draft

    def append(self, haplotype: Haplotype) -> int:
        self._by_keys.setdefault(haplotype.keys.tobytes(), len(self.haplotypes))
        self._by_lineage[haplotype.lineage].append(len(self.haplotypes))
        self.haplotypes.append(haplotype)
        return len(self.haplotypes) - 1

    def twin(self, keys: np.ndarray) -> int | None:
        return self._by_keys.get(keys.tobytes())

    def merge(self, haplotype: Haplotype) -> int:
        """Add a haplotype unless it is there. Sources list ancestors first, so twins merge upward."""
        twin = self.twin(haplotype.keys)
        return self.append(haplotype) if twin is None else twin

    def claim(self, haplotype: Haplotype) -> int:
        """As `merge`, but a twin changes to this lineage, unless it is what defines its own."""
        place = self.merge(haplotype)
        owner = self.facts.get(self.haplotypes[place].lineage)
        if owner is None or place not in (owner.founder, owner.barcode):
            self.rename(place, haplotype.lineage)
        return place

    def rename(self, index: int, lineage: str) -> None:
        if self.haplotypes[index].lineage != lineage:
            self._by_lineage[self.haplotypes[index].lineage].remove(index)
            self._by_lineage[lineage].append(index)
            self.haplotypes[index].lineage = lineage

    def found(self, lineage: str, parent: str | None, facts: LineageFacts) -> None:
        """Found a lineage: record it, with its founder among its facts."""
        self.facts[lineage], self.parents[lineage] = facts, parent

    def known_parent(self, lineage: str) -> str | None:
        if self.pango:
            return next((one for one in self.pango.ancestors(lineage) if one in self.facts), None)
        return self.parents.get(lineage)

    def founder(self, lineage: str) -> Haplotype:
        return self.haplotypes[self.facts[lineage].founder]

    def adopt(self, lineage: str, parent: str, first_new: int) -> None:
        """Give a newly named lineage those of its parent's older haplotypes that have all its defining changes.

        The older ones are those numbered below `first_new`. A tree's founder can be among them, if most of the
        parent's genomes were of the new lineage: the parent's barcode then founds it.
        """
        facts, founder = self.facts[parent], self.founder(lineage)
        base = facts.founder if NO_PARENT in (facts.barcode, self.facts[lineage].barcode) else facts.barcode
        gained = np.setdiff1d(founder.keys, self.haplotypes[base].keys)
        lost = np.setdiff1d(self.haplotypes[base].keys, founder.keys)
        for index in list(self._by_lineage[parent]) if len(gained) or len(lost) else ():
            keys = self.haplotypes[index].keys
            if index < first_new and _has(keys, gained).all() and not _has(keys, lost).any():
                self.rename(index, lineage)
                if index == facts.founder:
                    self.facts[parent] = replace(facts, founder=base)

    def aligned(self, keys: np.ndarray) -> np.ndarray:
        """A haplotype as one base or gap for each site."""
        sequence = self.reference.sequence.copy()
        lay_over(sequence, events_of(keys))
        return sequence

    def keys_from(self, sequences: Iterable[np.ndarray]) -> list[np.ndarray]:
        """Realign sequences, so that their indels get the places that real genomes' do."""
        texts = (bases.ASCII[sequence].tobytes() for sequence in sequences)
        keys: list[np.ndarray] = []
        while batch := list(islice(texts, _ALIGN_BATCH)):
            genomes = self._aligner(batch).genomes
            keys += (keys_of(genomes[index], self.masked) for index in range(len(batch)))
        return keys

    def without(self, excluded: Callable[[str], bool]) -> "Draft":
        draft = Draft(self.reference, self.qc, self.pango)
        draft.updated, draft.unknown, draft.successors = self.updated, self.unknown, self.successors
        draft.dataset, draft.barcodes = self.dataset, self.barcodes
        gone = set(filter(excluded, self.facts))
        places = {NO_PARENT: NO_PARENT}  # a dropped haplotype's place is its nearest kept ancestor's
        for index, haplotype in enumerate(self.haplotypes):
            parent = places[haplotype.parent]
            places[index] = parent if haplotype.lineage in gone else draft.append(replace(haplotype, parent=parent))
        for name, facts in self.facts.items():
            if name not in gone:
                draft.found(name, self.parents[name], _moved(facts, places, gone))
        return draft

    def hierarchy(self) -> Hierarchy:
        return Hierarchy.of(self.parents, self.pango)

    def finish(self) -> Scheme:
        hierarchy, haplotypes = self.hierarchy(), self.haplotypes
        edges = []
        for one in haplotypes:
            inherited = one.keys[:0] if one.parent == NO_PARENT else haplotypes[one.parent].keys
            edges.append(np.concatenate([one.keys[~_has(inherited, one.keys)], -inherited[~_has(one.keys, inherited)]]))
        signed = np.concatenate(edges)
        keys, tokens = np.unique(np.abs(signed), return_inverse=True)
        clades, clade_numbers = np.unique([one.clade for one in haplotypes], return_inverse=True)
        stored = Haplotypes(
            keys,
            np.array([one.parent for one in haplotypes], np.int32),
            offsets_of(map(len, edges)),
            tokens.astype(np.int32),
            np.sign(signed).astype(np.int8),
            np.array([hierarchy.numbers[one.lineage] for one in haplotypes], np.int32),
            clade_numbers.astype(np.int32),
            np.array([one.frequency for one in haplotypes], np.float32),
            np.array([one.count for one in haplotypes], np.int32),
            np.array([one.learnt for one in haplotypes], np.bool_),
        )
        facts = [self.facts[name] for name in hierarchy.names]
        doubted = [self.unknown.get(name, keys[:0]) for name in hierarchy.names]
        doubted = [np.searchsorted(keys, one[_has(keys, one)]) for one in doubted]
        unknown = Unknown(offsets_of(map(len, doubted)), np.concatenate(doubted).astype(np.int32))
        ones = np.ones(len(haplotypes), np.float32)
        return Scheme(self.reference, self.qc, hierarchy, facts, stored, clades.tolist(), self.updated, unknown, ones)


def _moved(facts: LineageFacts, places: dict[int, int], gone: set[str]) -> LineageFacts:
    replaced_by = "" if facts.replaced_by in gone else facts.replaced_by
    return replace(facts, founder=max(places[facts.founder], 0), barcode=places[facts.barcode], replaced_by=replaced_by)


def _has(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Which of `wanted` are in the sorted `keys`."""
    return np.searchsorted(keys, wanted, side="right") > np.searchsorted(keys, wanted)
