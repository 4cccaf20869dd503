"""Splitting labelled genomes into a part to train on and a part to test on."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import train_test_split

from varclass.errors import VarclassError
from varclass.genome import bases
from varclass.genome.lineages import Hierarchy
from varclass.io.fasta import Record
from varclass.io.metadata import Entry

TRAIN, TEST = "train", "test"


class Member(NamedTuple):
    twins: bytes  # the same for identical genomes
    label: str
    date: str


def members_of(pairs: Iterable[tuple[Record, Entry]]) -> list[Member]:
    return [Member(_fingerprint(record.sequence), entry.label, entry.date) for record, entry in pairs]


def _fingerprint(sequence: bytes) -> bytes:
    """Blind to case, gaps, strand and Ns at the ends."""
    codes = bases.encode(sequence)
    strands = (one.tobytes().strip(bytes([bases.N])) for one in (codes, bases.COMPLEMENT[codes[::-1]]))
    return hashlib.sha256(min(strands)).digest()[:16]


def labels_within(lineages: Iterable[str], members: Sequence[Member], hierarchy: Hierarchy) -> set[str]:
    """The members' labels that are these lineages or their descendants."""
    ancestries = {label: set(map(str.casefold, hierarchy.ancestry(label))) for label in {one.label for one in members}}
    within: set[str] = set()
    for lineage in lineages:
        labels = {label for label, ancestry in ancestries.items() if lineage.casefold() in ancestry}
        if not labels:
            raise VarclassError(
                f"--hold-out {lineage}: no genome has it; check its spelling, and give --aliases for Pango names"
            )
        within |= labels
    return within


def split(members: Sequence[Member], share: float, rare: int, after: str, held_out: set[str], seed: int) -> list[str]:
    """Each genome's part. Identical genomes always share one.

    With `after`, the test part is the genomes that were surely collected later, and that have no earlier twin.
    Otherwise it is `share` of each lineage that has at least `rare` distinct genomes. Held-out lineages join it whole.
    """
    held = {one.twins for one in members if one.label in held_out}
    if after:
        earlier = {one.twins for one in members if one.date[: len(after)] <= after[: len(one.date)]}
        tested = {one.twins for one in members} - earlier
        if not tested:
            raise VarclassError(f"--after {after}: no genome is dated later; check the dates, or give an earlier one")
    else:
        tested = _stratified({one.twins: one.label for one in members if one.twins not in held}, share, rare, seed)
    parts = [TEST if one.twins in tested or one.twins in held else TRAIN for one in members]
    if TRAIN not in parts:
        raise VarclassError("no genome is left to train on: give a later --after, or hold out fewer lineages")
    return parts


def _stratified(labels: dict[bytes, str], share: float, rare: int, seed: int) -> set[bytes]:
    sizes = Counter(labels.values())
    common = [twins for twins, label in labels.items() if sizes[label] >= rare]
    if not common or not share:
        return set()
    strata = [labels[twins] for twins in common]
    lineages = len(set(strata))
    size = int(np.clip(round(share * len(common)), lineages, len(common) - lineages))
    _, tested = train_test_split(range(len(common)), test_size=size, stratify=strata, random_state=seed)
    return {common[index] for index in tested}
