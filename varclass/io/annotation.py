"""Coding sequences from GFF3 and GenBank files."""

import io
from typing import NamedTuple
from urllib.parse import unquote

from varclass.errors import VarclassError

_NAME_KEYS = ("Name", "gene_name", "gene", "product", "locus_tag", "protein_id", "ID")


class Coding(NamedTuple):
    name: str
    parts: tuple[tuple[int, int], ...]  # 0-based, end-exclusive, in the order of translation
    reverse: bool


def is_genbank(text: str) -> bool:
    return text.lstrip().startswith("LOCUS")


def parse_annotation(text: str, source: str) -> list[Coding]:
    return parse_genbank(text, source)[2] if is_genbank(text) else _parse_gff3(text, source)


def _parse_gff3(text: str, source: str) -> list[Coding]:
    """CDS rows that share an ID are one protein. Gene rows stand in for them in a file that has none."""
    rows: dict[str, dict[str, list[tuple[int, int, bool, int, str]]]] = {"CDS": {}, "gene": {}}
    for number, line in enumerate(text.partition("##FASTA")[0].splitlines(), start=1):
        if not line.strip() or line.startswith("#"):
            continue
        try:
            _, _, kind, start, end, _, strand, phase, listed = line.split("\t")[:9]
            attributes = {
                key.strip(): unquote(value).strip('" ')
                for key, _, value in (one.partition("=") for one in listed.split(";"))
            }
            name = next((attributes[key] for key in _NAME_KEYS if attributes.get(key)), f"gene{number}")
            part = (int(start) - 1, int(end), strand == "-", int(phase) if phase.isdigit() else 0, name)
        except ValueError:
            raise VarclassError(f"{source}: line {number} is not GFF3; give nine tab-separated columns") from None
        if kind in rows:
            rows[kind].setdefault(attributes.get("ID", f"line {number}"), []).append(part)
    codings = []
    for parts in (rows["CDS"] or rows["gene"]).values():
        reverse = parts[0][2]
        parts.sort(reverse=reverse)
        codings.append(_coding(parts[0][4], [part[:2] for part in parts], reverse, parts[0][3]))
    return _with_distinct_names(codings)


def parse_genbank(text: str, source: str) -> tuple[str, str, list[Coding]]:
    """The record's name, sequence and coding sequences."""
    from Bio import SeqIO

    try:
        record = SeqIO.read(io.StringIO(text), "genbank")
        sequence = str(record.seq)
    except ValueError as error:
        raise VarclassError(f"{source}: can't be read as GenBank ({error}); give one whole record") from None
    codings = [
        _coding(
            next((feature.qualifiers[key][0] for key in _NAME_KEYS if key in feature.qualifiers), "gene"),
            [(int(part.start), int(part.end)) for part in feature.location.parts],
            feature.location.strand == -1,
            int(feature.qualifiers.get("codon_start", [1])[0]) - 1,
        )
        for feature in record.features
        if feature.type == "CDS"
    ]
    return record.id, sequence, _with_distinct_names(codings)


def _coding(name: str, parts: list[tuple[int, int]], reverse: bool, phase: int) -> Coding:
    start, end = parts[0]
    first = (start, end - phase) if reverse else (start + phase, end)
    # Commas and colons separate the changes in a result.
    return Coding("_".join(name.replace(",", " ").replace(":", " ").split()), (first, *parts[1:]), reverse)


def _with_distinct_names(codings: list[Coding]) -> list[Coding]:
    names = [coding.name for coding in codings]
    repeats = [names[:index].count(name) for index, name in enumerate(names)]
    return [
        one._replace(name=f"{one.name}_{seen + 1}") if seen else one for one, seen in zip(codings, repeats, strict=True)
    ]
