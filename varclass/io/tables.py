"""Tables as people save them: any separator, a title above the header, empty rows, any spelling of a column."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice, tee
from pathlib import Path
from typing import IO, NamedTuple

from varclass.errors import VarclassError
from varclass.io.files import check_whole_size, display_name, open_input, read_bounded
from varclass.io.tsv import possible_headers, tsv_rows

MAX_LINE_CHARACTERS = 10_000_000
_NAMED_HEADINGS = 6
_SEPARATORS = "\t,;|"
_HEADER_SEARCH_ROWS = 30
_DATE_HINT = re.compile(r"\([dmy/. -]{4,}\)")  # as in "date (dd/mm/yyyy)"; any other remark may change the meaning
_FENCE = re.compile(r"```\w*\s*")

Columns = Mapping[str, Sequence[str]]  # our name for a column, and the headings it may have, best first
Fit = tuple[int, ...]  # the greater, the more like the header


class Row(NamedTuple):
    number: int  # as a spreadsheet shows it
    cells: dict[str, str]  # "" for an optional column that the table lacks


def read_table(path: Path, required: Columns, optional: Columns | None = None) -> Iterator[Row]:
    """Stream the named columns of a CSV, TSV or xlsx file, and no others."""
    with open_input(path) as handle:
        yield from parse_table(handle, display_name(path), required, optional)


def parse_table(handle: IO[bytes], source: str, required: Columns, optional: Columns | None = None) -> Iterator[Row]:
    columns = {**required, **(optional or {})}
    fit = partial(_fit, required=required, columns=columns)
    rows = _sheet_rows(handle, source) if source.lower().endswith(".xlsx") else _text_rows(handle, source, fit)
    head = list(islice(rows, _HEADER_SEARCH_ROWS))
    header = max(range(len(head)), key=lambda index: fit(head[index]), default=0)
    found = _locate(head[header] if head else [], columns)
    for name, headings in required.items():
        if name not in found:
            present = ", ".join(head[header][:12])[:200] if head else "nothing"
            wanted = " or ".join(map(repr, headings[:_NAMED_HEADINGS]))
            raise VarclassError(f"{source}: has no {wanted} column (found: {present}); add it")
    absent = dict.fromkeys(optional or {}, "")
    for number, row in enumerate(chain(head[header + 1 :], rows), start=header + 2):
        if _is_record(row, head[header]):
            yield Row(number, absent | {name: row[at].strip() if at < len(row) else "" for name, at in found.items()})


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]+", "", _DATE_HINT.sub("", heading.casefold()))


def _locate(row: Sequence[str], columns: Columns) -> dict[str, int]:
    headings = [_plain(cell) for cell in row]
    matches = {name: [headings.index(one) for one in map(_plain, columns[name]) if one in headings] for name in columns}
    return {name: places[0] for name, places in matches.items() if places}


def _fit(row: Sequence[str], required: Columns, columns: Columns) -> Fit:
    """How like a header a row is: a title such as `Name,Run 42` has fewer of the headings."""
    found = _locate(row, columns)
    return len(found.keys() & required), len(found), min(sum(map(bool, row)), 2)


def _is_record(row: list[str], header: list[str]) -> bool:
    """Not empty, nor the header of a second table pasted below, nor a Markdown fence."""
    return any(cell.strip() for cell in row) and (row != header or len(row) == 1) and not _FENCE.fullmatch(row[0])


def read_lines(handle: IO[bytes], source: str) -> Iterator[str]:
    text = io.TextIOWrapper(handle, encoding="utf-8-sig", errors="backslashreplace", newline="")
    while line := text.readline(MAX_LINE_CHARACTERS + 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise VarclassError(
                f"{source}: has a line of over {MAX_LINE_CHARACTERS:,} characters; check that it is a table"
            )
        yield line


def _text_rows(handle: IO[bytes], source: str, fit: Callable[[list[str]], Fit]) -> Iterator[list[str]]:
    lines = read_lines(handle, source)
    try:
        head = list(islice(lines, _HEADER_SEARCH_ROWS))
        if any("\0" in line for line in head):
            raise VarclassError(f"{source}: is not UTF-8 text; save it as CSV UTF-8 or as .xlsx")

        def best_fit(separator: str) -> Fit:
            return max((fit(next(csv.reader([line], delimiter=separator), [])) for line in head), default=())

        separator = max(_SEPARATORS, key=best_fit)
        if separator == "\t":
            yield from tsv_rows(chain(head, lines), len(max(possible_headers(head), key=fit, default=())))
        else:
            yield from _csv_rows(chain(head, lines), separator)
    except csv.Error as error:
        raise VarclassError(f"{source}: can't be read as a table ({error}); check its quotation marks") from None


def _csv_rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """A row of several lines must be quoted strictly, or one stray quotation mark would swallow the rows below it."""
    reader = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    lines, again = tee(lines)
    rows, done = reader(lines), 0
    for row in rows:
        own = list(islice(again, rows.line_num - done))
        if len(own) > 1:
            try:
                next(reader(own, strict=True))
            except csv.Error:
                raise csv.Error(f"line {done + 1} opens a quotation that isn't closed") from None
        done = rows.line_num
        yield row


def _sheet_rows(handle: IO[bytes], source: str) -> Iterator[list[str]]:
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and drop-down lists, which aren't read
    book = io.BytesIO(read_bounded(handle, source, "save it as CSV"))
    try:
        check_whole_size(sum(part.file_size for part in zipfile.ZipFile(book).infolist()), source, "save it as CSV")
        sheets = openpyxl.load_workbook(book, read_only=True, data_only=True).worksheets
        sheet = min(sheets, key=lambda one: one.sheet_state != "visible")
        sheet.reset_dimensions()  # some programs write a wrong size, and rows beyond it would be lost
        for row in sheet.iter_rows(values_only=True):
            yield ["" if cell is None else str(cell) for cell in row]
    except (zipfile.BadZipFile, LookupError, SyntaxError, ValueError, TypeError):
        raise VarclassError(f"{source}: is not a whole .xlsx workbook; save it again") from None
