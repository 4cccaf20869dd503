"""Splitting TSV into cells, where a quotation mark may enclose a cell or be mere text.

Spreadsheets and libraries quote a cell that holds a tab or a line end. GISAID and SST-2 quote nothing, and have cells
that start or end with a bare mark. The header's width tells the two apart.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

_MAX_ROW_CHARACTERS = 10_000_000
_OPENING = r'"(?:[^"]|"")*+'
_QUOTED = re.compile(rf'{_OPENING}"')
_CELL = re.compile(rf'\t({_OPENING}(?:"(?=\t)|"?\Z)|[^\t]*)')  # quoted, left open, or plain
_LEFT_OPEN = re.compile(_OPENING)


def tsv_rows(lines: Iterable[str], width: int) -> Iterator[list[str]]:
    """The cells of each row, for a table whose header has `width` of them."""
    lines = iter(lines)
    ahead: deque[str] = deque()  # read in search of a closing mark, and not yet used
    while line := ahead.popleft() if ahead else next(lines, ""):
        if '"' not in line:
            yield line.rstrip("\r\n").split("\t")
            continue
        cells, own = _quoted_row(line, _peek(ahead, lines))
        # Lines that are whole rows by themselves stay so, or a bare mark would swallow them.
        if len(own) > 1 and len(cells) == width and sum(one.count("\t") + 1 >= width for one in own) < 2:
            for _ in own[1:]:
                ahead.popleft()
            yield cells
        else:
            yield _row_of_one_line(line, width)


def possible_headers(lines: Sequence[str]) -> Iterator[list[str]]:
    """The row that starts at each line, with its quotation marks taken both ways."""
    for number, line in enumerate(lines):
        yield _quoted_row(line, iter(lines[number + 1 :]))[0]
        yield _plain_cells(line)


def _peek(ahead: deque[str], lines: Iterator[str]) -> Iterator[str]:
    yield from ahead
    for line in lines:
        ahead.append(line)
        yield line


def _quoted_row(line: str, following: Iterator[str]) -> tuple[list[str], list[str]]:
    """A row's cells and lines if its marks enclose cells; no cells if one is never properly closed."""
    *cells, last = _split(line)
    own, size = [line], len(line)
    while _LEFT_OPEN.fullmatch(last):
        parts = [last + own[-1][len(own[-1].rstrip("\r\n")) :]]
        for line in following:
            parts.append(line)
            size += len(line)
            if size > _MAX_ROW_CHARACTERS or '"' in line.replace('""', ""):
                break
        own += parts[1:]
        closed, *more = _split("".join(parts))
        if not _QUOTED.fullmatch(closed):
            return [], []
        cells += [closed, *more]
        last = cells.pop()
    return [_unquoted(cell) for cell in (*cells, last)], own


def _row_of_one_line(line: str, width: int) -> list[str]:
    plain, quoted = _plain_cells(line), _split(line)
    if len(plain) == width:
        return plain
    last = _plain_cells(quoted.pop()) if _LEFT_OPEN.fullmatch(quoted[-1]) else []
    return [*map(_unquoted, quoted), *last]


def _split(text: str) -> list[str]:
    # The leading tab lets an empty first cell be found like any other.
    return _CELL.findall("\t" + text.rstrip("\r\n"))


def _plain_cells(line: str) -> list[str]:
    return [_unquoted(cell) for cell in line.rstrip("\r\n").split("\t")]


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if cell.startswith('"') and _QUOTED.fullmatch(cell) else cell
