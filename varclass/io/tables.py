"""Tables as people save them: any separator, a title above the header, empty rows, any spelling of a column."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple

from varclass.errors import VarclassError
from varclass.io.files import MAX_WHOLE_BYTES, check_whole_size, display_name, open_input

MAX_LINE_CHARACTERS = 10_000_000
_NAMED_HEADINGS = 6
_SEPARATORS = "\t,;|"
_HEADER_SEARCH_ROWS = 30

Columns = Mapping[str, Sequence[str]]  # our name for a column, and the headings it may have, best first


class Row(NamedTuple):
    number: int  # as a spreadsheet shows it
    cells: dict[str, str]  # "" for an optional column that the table lacks


def read_table(path: Path, required: Columns, optional: Columns | None = None) -> Iterator[Row]:
    """Stream the named columns of a CSV, TSV or xlsx file, and no others."""
    with open_input(path) as handle:
        yield from parse_table(handle, display_name(path), required, optional)


def parse_table(handle: IO[bytes], source: str, required: Columns, optional: Columns | None = None) -> Iterator[Row]:
    rows = _sheet_rows(handle, source) if source.lower().endswith(".xlsx") else _text_rows(handle, source, required)
    head = list(islice(rows, _HEADER_SEARCH_ROWS))
    header = _header_row(head, required)
    found = _locate(head[header] if head else [], {**required, **(optional or {})})
    for name, headings in required.items():
        if name not in found:
            present = ", ".join(head[header][:12])[:200] if head else "nothing"
            wanted = " or ".join(map(repr, headings[:_NAMED_HEADINGS]))
            raise VarclassError(f"{source}: has no {wanted} column (found: {present}); add it")
    absent = dict.fromkeys(optional or {}, "")
    for number, row in enumerate(chain(head[header + 1 :], rows), start=header + 2):
        if any(cell.strip() for cell in row) and row != head[header] and not row[0].startswith("```"):
            yield Row(number, absent | {name: row[at].strip() if at < len(row) else "" for name, at in found.items()})


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading).casefold()


def _locate(row: Sequence[str], columns: Columns) -> dict[str, int]:
    headings = [_plain(cell) for cell in row]
    matches = {name: [headings.index(one) for one in map(_plain, columns[name]) if one in headings] for name in columns}
    return {name: places[0] for name, places in matches.items() if places}


def _fit(row: Sequence[str], required: Columns) -> tuple[int, int]:
    """How like a header a row is. Width counts only towards naming the likeliest row when columns are missing."""
    found = len(_locate(row, required))
    return found, min(sum(map(bool, row)), 2)


def _header_row(rows: Sequence[Sequence[str]], required: Columns) -> int:
    return max(range(len(rows)), key=lambda index: _fit(rows[index], required), default=0)


def read_lines(handle: IO[bytes], source: str) -> Iterator[str]:
    text = io.TextIOWrapper(handle, encoding="utf-8-sig", errors="backslashreplace", newline="")
    while line := text.readline(MAX_LINE_CHARACTERS + 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise VarclassError(
                f"{source}: has a line of over {MAX_LINE_CHARACTERS:,} characters; check that it is a table"
            )
        yield line


def _text_rows(handle: IO[bytes], source: str, required: Columns) -> Iterator[list[str]]:
    lines = read_lines(handle, source)
    try:
        head = list(islice(lines, _HEADER_SEARCH_ROWS))
        if any("\0" in line for line in head):
            raise VarclassError(f"{source}: is not UTF-8 text; save it as CSV UTF-8 or as .xlsx")

        def best_fit(separator: str) -> tuple[int, int]:
            rows = (next(csv.reader([line], delimiter=separator), []) for line in head)
            return max((_fit(row, required) for row in rows), default=(0, 0))

        separator = max(_SEPARATORS, key=best_fit)
        if separator == "\t":
            yield from map(_split_tabs, chain(head, lines))
        else:
            yield from csv.reader(chain(head, lines), delimiter=separator, skipinitialspace=True)
    except csv.Error as error:
        raise VarclassError(f"{source}: can't be read as a table ({error}); check its quotation marks") from None


def _split_tabs(line: str) -> list[str]:
    """TSV files often hold bare quotation marks, so only a cell that is quoted whole is unquoted."""
    cells = line.rstrip("\r\n").split("\t")
    if '"' not in line:
        return cells
    return [cell[1:-1].replace('""', '"') if re.fullmatch(r'"([^"]|"")*"', cell) else cell for cell in cells]


def _sheet_rows(handle: IO[bytes], source: str) -> Iterator[list[str]]:
    import openpyxl

    book = io.BytesIO(handle.read(MAX_WHOLE_BYTES + 1))
    try:
        check_whole_size(len(book.getvalue()), source, "save it as CSV")
        check_whole_size(sum(part.file_size for part in zipfile.ZipFile(book).infolist()), source, "save it as CSV")
        sheet = openpyxl.load_workbook(book, read_only=True, data_only=True).worksheets[0]
        sheet.reset_dimensions()  # some programs write a wrong size, and rows beyond it would be lost
        for row in sheet.iter_rows(values_only=True):
            yield ["" if cell is None else str(cell) for cell in row]
    except (zipfile.BadZipFile, LookupError, SyntaxError, ValueError, TypeError):
        raise VarclassError(f"{source}: is not a whole .xlsx workbook; save it again") from None
