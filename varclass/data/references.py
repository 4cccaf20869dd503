"""Making a reference from a Nextclade dataset, or from FASTA, GenBank and GFF3 files."""

import io
from dataclasses import replace
from pathlib import Path

from varclass.errors import VarclassError
from varclass.genome import bases
from varclass.genome.align.aligner import MIN_BASES
from varclass.genome.reference import AlignmentRules, Gene, Reference
from varclass.io.annotation import is_genbank, parse_annotation, parse_genbank
from varclass.io.fasta import parse_fasta
from varclass.io.files import read_whole
from varclass.io.nextclade import Dataset
from varclass.models.model_file import ModelFile, read_model
from varclass.models.store import BUNDLED_MODEL

_ALIGNMENT_KEYS = {
    "scoreMatch": "match",
    "penaltyMismatch": "mismatch",
    "penaltyGapOpen": "gap_open",
    "penaltyGapOpenInFrame": "gap_open_in_frame",
    "penaltyGapOpenOutOfFrame": "gap_open_out_of_frame",
}


def reference_of_dataset(dataset: Dataset) -> Reference:
    given = dataset.pathogen.get("alignmentParams") or {}
    scores = {ours: int(given[theirs]) for theirs, ours in _ALIGNMENT_KEYS.items() if theirs in given}
    reference = _parse_reference(dataset.reference, dataset.source)
    return replace(
        _annotated(reference, parse_annotation(dataset.annotation, dataset.source), dataset.source),
        main_gene=dataset.pathogen.get("defaultCds", ""),
        # Nextclade names the side that the bases keep: with "right", its gaps take the leftmost of equal places.
        alignment=AlignmentRules(gaps_right=given.get("gapAlignmentSide") != "right", **scores),
        masked=tuple(dataset.masked),
    )


def read_reference(path: Path) -> Reference:
    """From FASTA or GenBank, or the one that a model holds."""
    if path.suffix == BUNDLED_MODEL.suffix:
        return _reference_of_model(read_model(path))
    return _parse_reference(_read_text(path), str(path))


def _reference_of_model(model: ModelFile) -> Reference:
    stored = model.scheme_document()
    with model.parsing():
        reference = Reference.from_json(stored["reference"])
    return _annotated(reference, list(reference.genes), model.id)


def with_annotation(reference: Reference, path: Path) -> Reference:
    return _annotated(reference, parse_annotation(_read_text(path), str(path)), str(path))


def _read_text(path: Path) -> str:
    return read_whole(path).decode("utf-8-sig", errors="replace")


def _parse_reference(text: str, source: str) -> Reference:
    genes: list[Gene] = []
    if is_genbank(text):
        name, letters, genes = parse_genbank(text, source)
    else:
        records = list(parse_fasta(io.BytesIO(text.encode()), source))
        if len(records) > 1:
            raise VarclassError(f"{source}: the reference has {len(records)} records; give one genome or segment")
        name, letters = records[0].name, records[0].sequence.decode()
    sequence = bases.encode(letters)
    if len(sequence) < MIN_BASES:
        raise VarclassError(f"{source}: the reference has only {len(sequence)} bases; give the whole genome")
    return _annotated(Reference(name, sequence), genes, source)


def _annotated(reference: Reference, genes: list[Gene], source: str) -> Reference:
    for gene in genes:
        if gene.span[0] < 0 or gene.span[1] > len(reference):
            raise VarclassError(f"{source}: gene {gene.name} lies outside the reference; give the matching annotation")
    return replace(reference, genes=tuple(genes))
