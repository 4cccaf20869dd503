"""A run's sample sheet, and how its ids are found in the headers that consensus pipelines write."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from varclass.errors import VarclassError
from varclass.io.dates import clean_dates
from varclass.io.metadata import DATE_HEADINGS, NAME_HEADINGS
from varclass.io.tables import Row, read_table

_IDS = ("sample id", "sample", "sample name", "alias", "specimen id", *NAME_HEADINGS)
_OPTIONAL = {
    "date": DATE_HEADINGS,
    "control": ("control", "control type"),
    "type": ("type", "sample type", "role"),
    "negative": ("negative control", "is negative control"),
    "positive": ("positive control", "is positive control"),
    "expected": ("expected lineage", "expected"),
}
_KINDS = {
    "negative": {"neg", "negative", "ntc", "nc", "blank", "notemplate", "water", "-"},
    "positive": {"pos", "positive", "ptc", "pc", "+"},
}
_CONTROL_WORDS = {"control", "ctrl", "ntc", "ptc", "blank"}
_NO = {"", "no", "n", "false", "0", "none", "na", "n/a", "sample", "test"}


class Sample(NamedTuple):
    id: str
    date: str = ""
    control: str = ""  # "negative", "positive" or empty
    expected: str = ""  # a positive control's lineage


class SampleSheet:
    def __init__(self, path: Path) -> None:
        rows = list(read_table(path, {"id": _IDS}, _OPTIONAL))
        dates = clean_dates((row.cells["date"] for row in rows), str(path))
        self.samples: dict[str, Sample] = {}
        for row in rows:
            sample = Sample(row.cells["id"], dates[row.cells["date"]], _control(row, path), row.cells["expected"])
            if not sample.id:
                raise VarclassError(f"{path}: row {row.number} has no sample id; add one or remove the row")
            if self.samples.setdefault(sample.id.casefold(), sample)[1:] != sample[1:]:
                raise VarclassError(f"{path}: row {row.number} repeats {sample.id!r} with other values; keep one row")

    def find(self, header: str) -> Sample | None:
        return next((self.samples[name] for name in _ids_in(header.casefold()) if name in self.samples), None)


def _control(row: Row, path: Path) -> str:
    cells = {name: unicodedata.normalize("NFKC", cell).casefold() for name, cell in row.cells.items()}
    kind_of_sample = _words(cells["type"])
    # A "positive patient" or a "water sample" is no control.
    is_typed = bool(kind_of_sample & _CONTROL_WORDS) or any(kind_of_sample <= one for one in _KINDS.values())
    words = _words(cells["control"]) | (kind_of_sample if is_typed else set())
    kinds = [kind for kind, names in _KINDS.items() if words & names or cells[kind] not in _NO]
    if len(kinds) == 1:
        return kinds[0]
    if kinds or cells["control"] not in _NO or kind_of_sample & _CONTROL_WORDS:
        raise VarclassError(
            f"{path}: row {row.number} doesn't say which kind of control it is; write negative or positive"
        )
    return ""


def _words(cell: str) -> set[str]:
    joined = re.sub(r"no.?template", "notemplate", cell)
    return set(re.findall(r"[a-z]+|^[-+]$", joined.replace("control", " control ")))


def _ids_in(header: str) -> Iterator[str]:
    """The ids that a header may stand for, longest first."""
    yield header
    yield from map(str.strip, header.split("|"))
    word = header.partition(" ")[0]
    yield word
    yield word.partition("/artic/")[0]
    # iVar wraps a file's name, to which pipelines add endings of their own.
    name, is_ivar = re.subn(r"^consensus_|_threshold_.*$", "", word)
    yield name
    for ending in reversed(list(re.finditer(r"\.(?=[a-z])|_(?=[a-z])" if is_ivar else r"\.(?=[a-z])", name))):
        yield name[: ending.start()]
