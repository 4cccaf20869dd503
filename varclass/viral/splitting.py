"""Splitting labelled genomes into a part to train on and a part to test on."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import train_test_split

from varclass.errors import VarclassError
from varclass.genome import bases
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


def split(
    members: Sequence[Member], share: float, rare: int, after: str, is_held_out: Callable[[str], bool] | None, seed: int
) -> list[str]:
    """Each genome's part. Identical genomes always share one.

    With `after`, the test part is the genomes that were surely collected later, and that have no earlier twin.
    Otherwise it is `share` of each lineage that has at least `rare` distinct genomes. Held-out lineages join it whole.
    """
    held = {one.twins for one in members if is_held_out(one.label)} if is_held_out else set()
    if is_held_out and not held:
        raise VarclassError(
            "--hold-out: no genome has that lineage; check its spelling, and give --aliases for Pango names"
        )
    if after:
        tested = {one.twins for one in members} - {
            one.twins for one in members if one.date[: len(after)] <= after[: len(one.date)]
        }
    else:
        tested = _stratified({one.twins: one.label for one in members if one.twins not in held}, share, rare, seed)
    return [TEST if one.twins in tested or one.twins in held else TRAIN for one in members]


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
