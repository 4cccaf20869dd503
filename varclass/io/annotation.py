"""Coding sequences from GFF3 and GenBank files."""

import io
from dataclasses import replace
from urllib.parse import unquote

from varclass.errors import VarclassError
from varclass.genome.reference import Gene

_NAME_KEYS = ("Name", "gene_name", "gene", "product", "locus_tag", "protein_id", "ID")


def is_genbank(text: str) -> bool:
    return text.lstrip().startswith("LOCUS")


def parse_annotation(text: str, source: str) -> list[Gene]:
    return parse_genbank(text, source)[2] if is_genbank(text) else _parse_gff3(text, source)


def _parse_gff3(text: str, source: str) -> list[Gene]:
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
    genes = []
    for parts in (rows["CDS"] or rows["gene"]).values():
        reverse = parts[0][2]
        parts.sort(reverse=reverse)
        genes.append(_gene(parts[0][4], [part[:2] for part in parts], reverse, parts[0][3]))
    return _with_distinct_names(genes)


def parse_genbank(text: str, source: str) -> tuple[str, str, list[Gene]]:
    """The record's name, sequence and coding sequences."""
    from Bio import SeqIO

    try:
        record = SeqIO.read(io.StringIO(text), "genbank")
        sequence = str(record.seq)
    except ValueError as error:
        raise VarclassError(f"{source}: can't be read as GenBank ({error}); give one whole record") from None
    genes = [
        _gene(
            next((feature.qualifiers[key][0] for key in _NAME_KEYS if key in feature.qualifiers), "gene"),
            [(int(part.start), int(part.end)) for part in feature.location.parts],
            feature.location.strand == -1,
            int(feature.qualifiers.get("codon_start", [1])[0]) - 1,
        )
        for feature in record.features
        if feature.type == "CDS"
    ]
    return record.id, sequence, _with_distinct_names(genes)


def _gene(name: str, parts: list[tuple[int, int]], reverse: bool, phase: int) -> Gene:
    start, end = parts[0]
    first = (start, end - phase) if reverse else (start + phase, end)
    # Commas and colons separate the changes in a result.
    return Gene("_".join(name.replace(",", " ").replace(":", " ").split()), (first, *parts[1:]), reverse)


def _with_distinct_names(genes: list[Gene]) -> list[Gene]:
    names = [gene.name for gene in genes]
    repeats = [names[:index].count(name) for index, name in enumerate(names)]
    return [
        replace(one, name=f"{one.name}_{seen + 1}") if seen else one for one, seen in zip(genes, repeats, strict=True)
    ]
