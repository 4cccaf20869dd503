"""Labels and dates from GISAID, NCBI, Nextstrain or a lab's own table, joined to FASTA headers.

Only the columns named here are ever held, so patients' fields go no further than the line being read.
"""

import json
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from varclass.errors import VarclassError
from varclass.io.archives import open_members
from varclass.io.dates import clean_dates
from varclass.io.tables import parse_table, read_lines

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
_GISAID_ACCESSION = re.compile(r"EPI_ISL_\d+", re.IGNORECASE)
_VERSIONED = re.compile(r"^([A-Z]{1,6}_?\d{5,})\.\d+$")


class Entry(NamedTuple):
    name: str
    accession: str
    label: str  # empty if it has none
    date: str
    as_of: str  # the day on which the label was made


def clean_label(label: str) -> str:
    label = re.sub(r"\s+\(.*\)$", "", label.strip())
    return "" if label.casefold() in _NO_LABEL else sys.intern(label)


def normal_name(name: str) -> str:
    """What is left of a name once each source has had its way with prefixes, spaces and accents."""
    folded = unicodedata.normalize("NFKD", name.strip()).casefold()
    return re.sub("[\\s_'’\u0300-\u036f]", "", _VIRUS_PREFIX.sub("", folded))


def _bare(accession: str) -> str:
    return _VERSIONED.sub(r"\1", accession.strip().upper())


class Metadata:
    def __init__(self, paths: Sequence[Path], label_column: str | None = None) -> None:
        self.source = ", ".join(map(str, paths))
        self.entries = [
            entry
            for path in paths
            for source, handle in open_members(path, _SUFFIXES, "metadata")
            for entry in _with_clean_dates(list(_parse(handle, source, label_column)), source)
        ]
        self._by_accession = self._index(_bare(entry.accession) for entry in self.entries)
        self._by_name = self._index(entry.name for entry in self.entries)
        self._by_normal_name = self._index(normal_name(entry.name) for entry in self.entries)

    def _index(self, keys: Iterable[str]) -> dict[str, int | None]:
        """None marks a key whose rows disagree on the label."""
        index: dict[str, int | None] = {}
        for row, key in enumerate(keys):
            first = index.setdefault(key, row)
            if first is not None and self.entries[first].label != self.entries[row].label:
                index[key] = None
        index.pop("", None)
        return index

    def find(self, header: str) -> Entry | str:
        """The row of a FASTA header, by accession and then by name, or the reason why there is none."""
        field = header.partition("|")[0].strip()
        word = field.partition(" ")[0]
        keys = [
            *((self._by_accession, _bare(one)) for one in (*_GISAID_ACCESSION.findall(header), word)),
            (self._by_name, header),
            *((self._by_normal_name, normal_name(one)) for one in (header, field, word, _bare(word))),
        ]
        for index, key in keys:
            if key in index:
                row = index[key]
                return "conflicting_labels" if row is None else self.entries[row]
        return "no_metadata"


def _parse(handle: IO[bytes], source: str, label_column: str | None) -> Iterator[Entry]:
    if source.endswith(".jsonl"):
        yield from _parse_data_report(handle, source)
        return
    required = {"name": NAME_HEADINGS, "label": [label_column] if label_column else _LABELS}
    optional = {"accession": _ACCESSIONS, "date": DATE_HEADINGS, "as_of": ["labelled_as_of"]}
    for _, cells in parse_table(handle, source, required, optional):
        yield Entry(cells["name"], cells["accession"], clean_label(cells["label"]), cells["date"], cells["as_of"])


def _parse_data_report(handle: IO[bytes], source: str) -> Iterator[Entry]:
    for number, line in enumerate(filter(str.strip, read_lines(handle, source)), start=1):
        try:
            report = json.loads(line)
            label = clean_label(report.get("virus", {}).get("pangolinClassification", ""))
            yield Entry(
                report["accession"], report["accession"], label, report.get("isolate", {}).get("collectionDate", ""), ""
            )
        except (ValueError, KeyError, AttributeError):
            raise VarclassError(f"{source}: record {number} is not an NCBI virus report; download it again") from None


def _with_clean_dates(entries: list[Entry], source: str) -> Iterator[Entry]:
    dates = clean_dates(dict.fromkeys(day for entry in entries for day in (entry.date, entry.as_of)), source)
    return (entry._replace(date=dates[entry.date], as_of=dates[entry.as_of]) for entry in entries)
