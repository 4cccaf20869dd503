"""Labels and dates from GISAID, NCBI, Nextstrain or a lab's own table, joined to FASTA headers.

Only the columns named here are ever held, so patients' fields go no further than the line being read. GISAID has many
millions of rows, so names and accessions are held as digests, and labels and dates as numbers.
"""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from varclass.errors import VarclassError
from varclass.io.archives import open_members
from varclass.io.dates import clean_dates
from varclass.io.digest_index import CONFLICT, DigestIndex, key_digest
from varclass.io.tables import parse_table, read_lines
from varclass.io.text_column import TextColumn

_ACCESSIONS = ("Accession ID", "gisaid_epi_isl", "genbank_accession", "Accession")
NAME_HEADINGS = (
    "strain",
    "Virus name",
    "name",
    "seqName",
    "taxon",
    "sequence",
    "sample",
    "sample id",
    "id",
    *_ACCESSIONS,
)
DATE_HEADINGS = ("date", "Collection date", "Isolate Collection date", "sample date", "sample collection date")
_LABELS = (
    "Nextclade_pango",
    "pango_lineage",
    "pangolin_lineage",
    "Virus Pangolin Classification",
    "Pangolin",
    "lineage",
    "label",
    "clade",
)
_NO_LABEL = {"", "?", "unassigned", "none", "unknown", "na", "n/a", "nan", "unclassifiable"}
_SUFFIXES = (".tsv", ".csv", "data_report.jsonl")
_VIRUS_PREFIX = re.compile(r"^(hcov-19|sars-cov-2|hmpxv|hrsv/[ab])/")
_IGNORED = re.compile("[\\s_'’\u0300-\u036f]")
_GISAID_ACCESSION = re.compile(r"EPI_ISL_\d+", re.IGNORECASE)
_VERSIONED = re.compile(r"^([A-Z]{1,6}_?\d{5,})\.\d+$")


class Entry(NamedTuple):
    name: str
    accession: str
    label: str  # empty if it has none
    date: str
    as_of: str  # the day on which the label was made


class Entries:
    """Many entries in little memory. Their names and accessions are not kept."""

    def __init__(self) -> None:
        self.labels, self.dates, self.as_of = TextColumn(), TextColumn(), TextColumn()

    def append(self, entry: Entry) -> None:
        self.labels.append(entry.label)
        self.dates.append(entry.date)
        self.as_of.append(entry.as_of)

    def __getitem__(self, row: int) -> Entry:
        return Entry("", "", self.labels[row], self.dates[row], self.as_of[row])

    def __iter__(self) -> Iterator[Entry]:
        return (Entry("", "", *cells) for cells in zip(self.labels, self.dates, self.as_of, strict=True))


def clean_label(label: str) -> str:
    label = re.sub(r"\s+\(.*\)$", "", label.strip())
    return "" if label.casefold() in _NO_LABEL else label


def normal_name(name: str) -> str:
    """What is left of a name once each source has had its way with prefixes, spaces and accents."""
    folded = unicodedata.normalize("NFKD", name.strip()).casefold()
    return _IGNORED.sub("", _VIRUS_PREFIX.sub("", folded))


def _bare(accession: str) -> str:
    accession = accession.strip().upper()
    return versioned[1] if (versioned := _VERSIONED.match(accession)) else accession


class Metadata:
    def __init__(self, paths: Sequence[Path], label_column: str | None = None) -> None:
        self.source = ", ".join(map(str, paths))
        self.first_name = ""
        self.entries = Entries()
        accessions, names, normal_names = bytearray(), bytearray(), bytearray()
        for path in paths:
            for source, handle in open_members(path, _SUFFIXES, "metadata"):
                as_written = Entries()
                for entry in _parse(handle, source, label_column):
                    self.first_name = self.first_name or entry.name
                    accessions += key_digest(_bare(entry.accession))
                    names += key_digest(entry.name)
                    normal_names += key_digest(normal_name(entry.name))
                    as_written.append(entry)
                self._add_cleaned(as_written, source)
        self._by_accession, self._by_name, self._by_normal_name = (
            DigestIndex(digests, self.entries.labels.codes) for digests in (accessions, names, normal_names)
        )

    def _add_cleaned(self, as_written: Entries, source: str) -> None:
        dates = clean_dates([*as_written.dates.distinct, *as_written.as_of.distinct], source)
        self.entries.labels.extend(as_written.labels, clean_label)
        self.entries.dates.extend(as_written.dates, dates.__getitem__)
        self.entries.as_of.extend(as_written.as_of, dates.__getitem__)

    def find(self, header: str) -> Entry | str:
        """The row of a FASTA header, by accession and then by name, or the reason why there is none."""
        for index, key in self._keys(header):
            if (row := index.find(key)) is not None:
                return "conflicting_labels" if row == CONFLICT else self.entries[row]
        return "no_metadata"

    def _keys(self, header: str) -> Iterator[tuple[DigestIndex, str]]:
        field = header.partition("|")[0].strip()
        word = field.partition(" ")[0]
        for accession in (*_GISAID_ACCESSION.findall(header), word):
            yield self._by_accession, _bare(accession)
        yield self._by_name, header
        for name in (header, field, word, _bare(word)):
            yield self._by_normal_name, normal_name(name)


def _parse(handle: IO[bytes], source: str, label_column: str | None) -> Iterator[Entry]:
    if source.endswith(".jsonl"):
        yield from _parse_data_report(handle, source)
        return
    required = {"name": NAME_HEADINGS, "label": [label_column] if label_column else _LABELS}
    optional = {"accession": _ACCESSIONS, "date": DATE_HEADINGS, "as_of": ["labelled_as_of"]}
    for _, cells in parse_table(handle, source, required, optional):
        yield Entry(cells["name"], cells["accession"], cells["label"], cells["date"], cells["as_of"])


def _parse_data_report(handle: IO[bytes], source: str) -> Iterator[Entry]:
    for number, line in enumerate(filter(str.strip, read_lines(handle, source)), start=1):
        try:
            report = json.loads(line)
            label = report.get("virus", {}).get("pangolinClassification", "").strip()
            yield Entry(
                report["accession"], report["accession"], label, report.get("isolate", {}).get("collectionDate", ""), ""
            )
        except (ValueError, KeyError, AttributeError, RecursionError):
            raise VarclassError(f"{source}: record {number} is not an NCBI virus report; download it again") from None
