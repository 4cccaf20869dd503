"""Putting a scheme together from the files that a user names."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from varclass.data.references import read_reference, reference_of_dataset, with_annotation
from varclass.errors import VarclassError
from varclass.genome.align.aligner import ALIGNED, Aligner
from varclass.genome.events import LabelledGenome
from varclass.genome.lineages import PangoNames
from varclass.genome.qc import QcRules
from varclass.genome.reference import Reference
from varclass.io import pango
from varclass.io.barcodes import read_barcodes
from varclass.io.fasta import Record
from varclass.io.metadata import Entry
from varclass.io.nextclade import Dataset, read_dataset
from varclass.lineage.scheme import sources
from varclass.lineage.scheme.draft import Draft
from varclass.lineage.scheme.from_barcodes import add_barcodes
from varclass.lineage.scheme.scheme import Scheme
from varclass.lineage.scheme.withdrawals import apply_replacements, current_name, withdraw
from varclass.parallel import map_labelled


@dataclass(frozen=True)
class SchemeFiles:
    dataset: Path | None = None
    reference: Path | None = None
    annotation: Path | None = None
    barcodes: Path | None = None
    aliases: Path | None = None
    designations: Path | None = None
    clades: Path | None = None
    notes: Path | None = None


def choose_reference(files: SchemeFiles, start: Scheme | None) -> tuple[Reference, Dataset | None]:
    if files.dataset and files.reference:
        raise VarclassError(f"{files.reference}: a dataset has a reference of its own; give --dataset or --reference")
    dataset = read_dataset(files.dataset) if files.dataset else None
    given = reference_of_dataset(dataset) if dataset else read_reference(files.reference) if files.reference else None
    if given and start and not given.has_sequence_of(start.reference):
        raise VarclassError(
            f"{files.dataset or files.reference}: its reference is not the model's; train a new model on it"
        )
    reference = start.reference if start else given
    if reference is None:
        raise VarclassError("no reference genome: give --dataset, or --reference with labelled genomes")
    return with_annotation(reference, files.annotation) if files.annotation else reference, dataset


def start_draft(
    files: SchemeFiles, label: str | None, start: Scheme | None, start_label: str | None, with_genomes: bool
) -> tuple[Draft, str | None]:
    """Everything but labelled genomes. Also returns the tree attribute that named the lineages."""
    reference, dataset = choose_reference(files, start)
    names = PangoNames(pango.read_aliases(files.aliases)) if files.aliases else None
    designations = pango.read_designations(files.designations) if files.designations else {}
    clades = pango.read_clades(files.clades) if files.clades else {}
    withdrawals = pango.read_withdrawals(files.notes) if files.notes else None
    draft = Draft.of(start, names) if start else Draft(reference, QcRules(), names)
    draft.reference = reference
    if dataset:
        draft.qc = QcRules.from_nextclade(dataset.pathogen.get("qc") or {})
        draft.dataset = str(next(iter(dataset.pathogen.get("shortcuts") or ()), ""))
    if dataset and dataset.nodes:
        # Beside labelled genomes, the label may name a column of theirs and nothing in the tree.
        if with_genomes and not any(label in node.attributes for node in dataset.nodes):
            label = None
        start_label = label or start_label or sources.default_label(dataset)
        sources.add_tree(draft, dataset, start_label)
    if files.barcodes:
        add_barcodes(draft, read_barcodes(files.barcodes), designations)
    if withdrawals is None:
        apply_replacements(draft)
    else:
        withdraw(draft, withdrawals)
    sources.add_designations(draft, designations)
    sources.add_clades(draft, clades)
    sources.inherit_variants(draft)
    return draft, start_label


def exclusion(draft: Draft, lineages: Sequence[str], labels: set[str], recombinants: bool) -> Callable[[str], bool]:
    """A test for these lineages, their descendants and, if asked, the recombinants that have one as a parent."""
    hierarchy = draft.hierarchy()
    lineages = [hierarchy.spelling(name) for name in lineages]
    if unknown := next((name for name in lineages if name not in draft.facts and name not in labels), None):
        raise VarclassError(f"--exclude-lineage {unknown}: no such lineage in the training data; check its spelling")

    @cache
    def is_excluded(name: str) -> bool:
        if hierarchy.descends(name, lineages):
            return True
        root = hierarchy.ancestry(name)[-1]
        return recombinants and any(map(is_excluded, draft.pango.recombinant_parents(root) if draft.pango else ()))

    return is_excluded


def align_labelled(
    pairs: Iterable[tuple[Record, Entry]], reference: Reference, threads: int | None = None
) -> Iterator[LabelledGenome]:
    """Records that don't align are left out."""
    aligner = Aligner(reference)

    def align(batch: list[Record]) -> list[tuple[str, np.ndarray, int]]:
        genomes, outcomes, _ = aligner([record.sequence for record in batch])
        return [(record.name, genomes[index], outcomes[index]) for index, record in enumerate(batch)]

    for (name, events, outcome), entry in map_labelled(align, pairs, threads):
        if outcome in ALIGNED:
            yield LabelledGenome(events.copy(), entry.label, entry.as_of, entry.date, name)


def with_known_spelling(genomes: Iterable[LabelledGenome], draft: Draft) -> list[LabelledGenome]:
    """Labels that differ only in letter case are one lineage, spelt as the scheme or the first genome has it.

    A withdrawn name gives way to the one that replaces it.
    """
    spellings = {name.casefold(): name for name in draft.facts}

    def spelt(label: str) -> str:
        if label in draft.facts:
            return label
        return spellings.setdefault(label.casefold(), label.upper() if draft.pango else label)

    return [genome._replace(label=current_name(draft, spelt(genome.label))) for genome in genomes]
