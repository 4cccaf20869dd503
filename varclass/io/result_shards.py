"""The tables of a sharded prediction.

A shard is the usual TSV with one more column, `shard`, which holds I/N. Its last cell goes on with a seal, which shows
that the shard is whole and which run it is from. A shard without rows has that cell for the column's heading.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from pathlib import Path

from isal.isal_zlib import crc32

from varclass.errors import VarclassError
from varclass.io.fasta import Record
from varclass.io.files import display_name, open_input, open_output
from varclass.io.results import COLUMNS, Result, cells_of, tsv_line, write_tsv
from varclass.io.tables import read_lines
from varclass.io.tsv import tsv_rows

_HEADING = "shard"
_DIGEST_LETTERS = 16
_MARK = re.compile(r"(?P<place>\d{1,7}/(?P<shards>\d{1,7}))( model=(?P<model>\w+) run=(?P<run>\w+) sum=(?P<sum>\w+))?")


class Run:
    """What the shards of one prediction have in common: the model, the settings and the whole input."""

    def __init__(self, model_digest: str, settings: object) -> None:
        self._model = model_digest
        self._digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())

    def watch(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            # Every shard sees every genome, and a CRC costs far less than reading one does.
            self._digest.update(f"{record.name!a} {crc32(record.sequence)} {crc32(record.with_minor)}\n".encode())
            yield record

    def __str__(self) -> str:
        return f"model={self._model[:_DIGEST_LETTERS]} run={self._digest.hexdigest()[:_DIGEST_LETTERS]}"


def write_result_shard(results: Iterable[Result], path: Path | None, number: int, shards: int, run: Run) -> None:
    place, remaining = f"{number}/{shards}", iter(results)
    digest = hashlib.sha256(tsv_line(COLUMNS).encode())

    def seal() -> str:
        return f"{place} {run} sum={digest.hexdigest()[:_DIGEST_LETTERS]}"

    def rows(result: Result | None) -> Iterator[tuple[object, ...]]:
        while result:
            cells = cells_of(result)
            digest.update(tsv_line(cells).encode())
            following = next(remaining, None)
            yield *cells, place if following else seal()
            result = following

    with open_output(path) as handle:
        first = next(remaining, None)
        write_tsv(handle, (*COLUMNS, _HEADING if first else seal()), rows(first))


class _Shard:
    """A table being read. `mark` is the latest cell of its shard column, or None for a table without that column."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, display_name(path)
        self.mark: re.Match[str] | None = None
        lines = self._whole_lines()
        headings = next(lines, "").rstrip("\r\n").split("\t")
        if headings[:2] != ["name", "lineage"]:
            raise VarclassError(
                f"{self.name}: is empty, or not a TSV of results; give the tables of `predict --shard I/N --format tsv`"
            )
        self._is_marked = headings[-1] == _HEADING or bool(_MARK.fullmatch(headings[-1]))
        self._width, self._rows = len(headings), tsv_rows(lines, len(headings))
        self.header = tsv_line(headings[:-1] if self._is_marked else headings)
        self._digest = hashlib.sha256(self.header.encode())
        if first := next(self._rows, None):
            self._rows = chain([first], self._rows)
        self._read_mark(first or headings)

    def __iter__(self) -> Iterator[str]:
        """The rows as an unsharded run writes them."""
        for cells in self._rows:
            self._read_mark(cells)
            line = tsv_line(cells[:-1] if self.mark else cells)
            self._digest.update(line.encode())
            yield line
        if self.mark and self.mark["sum"] != self._digest.hexdigest()[:_DIGEST_LETTERS]:
            raise self._damaged()

    def _read_mark(self, cells: list[str]) -> None:
        if len(cells) != self._width:
            raise self._damaged()
        if self._is_marked:
            self.mark = _MARK.fullmatch(cells[-1])
            if not self.mark:
                raise self._damaged()

    def _whole_lines(self) -> Iterator[str]:
        with open_input(self.path) as handle:
            for number, line in enumerate(read_lines(handle, self.name)):
                if not line.endswith(("\n", "\r")) and (number or line.startswith("name\t")):
                    raise self._damaged()
                yield line

    def _damaged(self) -> VarclassError:
        return VarclassError(f"{self.name}: is cut short or has been changed; copy it again, or run that shard again")


def interleave_shards(paths: Sequence[Path], warn: Callable[[str], None]) -> Iterator[str]:
    """The lines of the whole table. Shards took the records in turn, so their rows are taken in turn too."""
    _refuse_repeats(paths)
    shards = [_Shard(path) for path in paths]
    _check_places(shards)
    yield shards[0].header
    ended = short = None
    for lines in zip_longest(*shards):
        for shard, line in zip(shards, lines, strict=True):
            if line is None:
                ended = ended or shard
            elif ended:
                short = ended  # told last, as the seals may give a better reason
            else:
                yield line
    _check_one_run(shards)
    if short:
        raise VarclassError(f"{short.name}: has too few rows; give every shard whole, from first to last")
    if not shards[0].mark:
        warn(f"{shards[0].name}: has no shard column, so missing or reordered shards can't be noticed")


def _refuse_repeats(paths: Sequence[Path]) -> None:
    seen = set()
    for path in paths:
        if path.resolve() in seen:
            raise VarclassError(f"{path}: is given twice; give each shard once, from first to last")
        seen.add(path.resolve())


def _check_places(shards: Sequence[_Shard]) -> None:
    first = shards[0]
    total = first.mark and first.mark["shards"]
    names: dict[str, str] = {}  # by place, in the order given
    for shard in shards:
        if shard.header != first.header or (shard.mark and shard.mark["shards"]) != total:
            raise VarclassError(f"{shard.name}: is not from the same run as {first.name}; give the shards of one run")
        if shard.mark:
            if (place := shard.mark["place"]) in names:
                raise VarclassError(f"{shard.name}: is shard {place}, as is {names[place]}; give each shard once")
            names[place] = shard.name
    places = [f"{number}/{total}" for number in range(1, int(total or 0) + 1)]
    if missing := [place for place in places if place not in names]:
        more = f" and {len(missing) - 1:,} more are" if len(missing) > 1 else " is"
        raise VarclassError(f"{first.name}: its run's shard {missing[0]}{more} missing; give all, from first to last")
    for (place, name), due in zip_longest(names.items(), places):
        if place != due:
            raise VarclassError(f"{name}: is shard {place}, and out of order; give the shards from first to last")


def _check_one_run(shards: Sequence[_Shard]) -> None:
    first = shards[0]
    for shard in shards:
        for part, difference in (("model", "another model"), ("run", "other input, settings or release")):
            if shard.mark and first.mark and shard.mark[part] != first.mark[part]:
                raise VarclassError(f"{shard.name}: was made with {difference} than {first.name}; run them again alike")
