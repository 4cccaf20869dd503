"""Splitting labelled genomes into a part to train on and a part to test on."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from varclass.data.labelled import KEPT, LabelledRecords
from varclass.data.stratified import stratified_draw
from varclass.errors import VarclassError
from varclass.genome import bases
from varclass.genome.lineages import Hierarchy
from varclass.io.fasta import Record, read_fasta
from varclass.io.metadata import Entries, Entry

TRAIN, TEST = "train", "test"
_FINGERPRINT_BYTES = 16


class Members:
    """What a split needs of each labelled genome. It is enough to write the parts, so the metadata can be let go."""

    def __init__(self, labelled: LabelledRecords) -> None:
        self.entries = Entries()
        self._fingerprints, self._is_kept = bytearray(), bytearray()
        labelled.on_record = lambda _, outcome: self._is_kept.append(outcome == KEPT)
        for record, entry in labelled:
            self._fingerprints += _fingerprint(record.sequence)
            self.entries.append(entry)
        self.summary = labelled.summary()

    def first_twins(self) -> np.ndarray:
        """For each genome, the first that is identical to it."""
        fingerprints = np.frombuffer(self._fingerprints, f"S{_FINGERPRINT_BYTES}")
        order = fingerprints.argsort(kind="stable").astype(np.int32)
        ranked, twins = fingerprints[order], np.empty_like(order)
        twins[order] = order[ranked.searchsorted(ranked)]
        return twins

    def read_again(self, sequences: Sequence[Path]) -> Iterator[tuple[Record, Entry]]:
        return zip(compress(read_fasta(sequences), self._is_kept), self.entries, strict=True)


def _fingerprint(sequence: bytes) -> bytes:
    """Blind to case, gaps, strand and Ns at the ends."""
    codes = bases.encode(sequence)
    strands = (one.tobytes().strip(bytes([bases.N])) for one in (codes, bases.COMPLEMENT[codes[::-1]]))
    return hashlib.sha256(min(strands)).digest()[:_FINGERPRINT_BYTES]


def labels_within(lineages: Iterable[str], members: Members, hierarchy: Hierarchy) -> set[str]:
    """The members' labels that are these lineages or their descendants."""
    ancestries = {label: set(map(str.casefold, hierarchy.ancestry(label))) for label in members.entries.labels.distinct}
    within: set[str] = set()
    for lineage in lineages:
        labels = {label for label, ancestry in ancestries.items() if lineage.casefold() in ancestry}
        if not labels:
            raise VarclassError(
                f"--hold-out {lineage}: no genome has it; check its spelling, and give --aliases for Pango names"
            )
        within |= labels
    return within


def split(members: Members, share: float, rare: int, after: str, held_out: set[str], seed: int) -> np.ndarray:
    """Whether each genome is in the test part. Identical genomes always share a part.

    With `after`, the test part is the genomes that were surely collected later, and that have no earlier twin.
    Otherwise it is `share` of each lineage that has at least `rare` distinct genomes. Held-out lineages join it whole.
    """
    twins, entries = members.first_twins(), members.entries

    def with_twins(chosen: np.ndarray) -> np.ndarray:
        is_chosen = np.zeros(len(twins), bool)
        is_chosen[twins[chosen]] = True
        return is_chosen[twins]

    held = with_twins(entries.labels.where(held_out.__contains__))
    if after:
        tested = ~with_twins(entries.dates.where(lambda date: date[: len(after)] <= after[: len(date)]))
        if not tested.any():
            raise VarclassError(f"--after {after}: no genome is dated later; check the dates, or give an earlier one")
    else:
        distinct = np.unique(twins[~held])
        tested = with_twins(_stratified(distinct, _strata(entries, twins)[distinct], share, rare, seed))
    if (tested | held).all():
        raise VarclassError("no genome is left to train on: give a later --after, or hold out fewer lineages")
    return tested | held


def _strata(entries: Entries, twins: np.ndarray) -> np.ndarray:
    """At each first twin, the label of its last. A seed's draw depends on the labels being numbered by name."""
    last = np.zeros_like(twins)
    np.maximum.at(last, twins, np.arange(len(twins), dtype=twins.dtype))
    numbers = np.unique(np.array(entries.labels.distinct, object), return_inverse=True)[1].astype(np.int32)
    return numbers[entries.labels.codes[last]]


def _stratified(genomes: np.ndarray, strata: np.ndarray, share: float, rare: int, seed: int) -> np.ndarray:
    is_common = np.bincount(strata) >= rare
    genomes, strata, lineages = genomes[is_common[strata]], strata[is_common[strata]], is_common.sum()
    if not lineages or not share:
        return genomes[:0]
    size = int(np.clip(round(share * len(genomes)), lineages, len(genomes) - lineages))
    return genomes[stratified_draw(strata, size, seed)]
