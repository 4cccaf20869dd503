"""Results in each format that labs' tools read. All are written from `Result`."""

import csv
import json
import sys
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import IO, Any

from varclass import __version__
from varclass.defaults import MAX_AMBIGUITY
from varclass.errors import VarclassError
from varclass.genome.lineages import UNASSIGNED
from varclass.io.files import STANDARD_STREAM, ending, open_output, output_path
from varclass.io.results import COLUMNS, FORMAT_VERSION, Result, cells_of, write_tsv

NUMBER_COLUMNS = tuple(name for name, kind in COLUMNS.items() if kind is not str)
_TEXT_COLUMNS = ("name", "lineage", "clade", "variant", "qc_status", "note", "best_lineage", "breakpoint", "model")
_LIST_COLUMNS = tuple(name for name in COLUMNS if name not in NUMBER_COLUMNS + _TEXT_COLUMNS)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_PARQUET_ROWS = 5000
_PANGOLIN_HEADER = (
    "taxon,lineage,conflict,ambiguity_score,scorpio_call,scorpio_support,scorpio_conflict,scorpio_notes,version,"
    "pangolin_version,scorpio_version,constellation_version,is_designated,qc_status,qc_notes,note"
)


def format_of(path: Path | None) -> str:
    suffix = ending(path).lstrip(".") if path else ""
    return suffix if suffix in ("csv", "json", "parquet") else "tsv"


def write_results(
    results: Iterable[Result], path: Path | None, form: str, max_ambiguity: float = MAX_AMBIGUITY
) -> None:
    if form == "parquet":
        if path is None or path == STANDARD_STREAM:
            raise VarclassError("--format parquet: is not text; name a file with --output")
        _write_parquet(results, path)
        return
    with open_output(path) as handle:
        if form == "json":
            _write_json(results, handle)
        elif form == "csv":
            # Without a byte-order mark, Excel reads accents in the machine's own encoding.
            handle.write("" if handle is sys.stdout else "\ufeff")
            write_csv(handle, COLUMNS, (map(as_spreadsheet_text, cells_of(result)) for result in results))
        elif form == "pangolin":
            write_csv(handle, _PANGOLIN_HEADER.split(","), (_pangolin_row(result, max_ambiguity) for result in results))
        else:
            write_tsv(handle, COLUMNS, map(cells_of, results))


def as_spreadsheet_text(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS) else cell


def write_csv(handle: IO[str], header: Iterable[object], rows: Iterable[Iterable[object]]) -> None:
    writer = csv.writer(handle, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(rows)


def _pangolin_row(result: Result, max_ambiguity: float) -> list[str]:
    """MultiQC fails on anything after the number in `qc_notes`, so all else goes in `note`."""
    ambiguity = 1 - result.coverage
    passed = result.lineage != UNASSIGNED and ambiguity <= max_ambiguity + 1e-9
    row = dict.fromkeys(_PANGOLIN_HEADER.split(","), "") | {
        "taxon": result.name,
        "lineage": result.lineage if passed else UNASSIGNED,
        "version": result.model,
        "pangolin_version": f"varclass-{__version__}",
        "is_designated": "False",
        "qc_status": "pass" if passed else "fail",
        "qc_notes": f"Ambiguous_content:{ambiguity:.2f}" if result.best_lineage else "failed to map",
        "note": f"Confidence {result.confidence:g}. {result.note}".strip() if passed else result.note,
    }
    return list(row.values())


def _write_json(results: Iterable[Result], handle: IO[str]) -> None:
    handle.write(f'{{"format": {FORMAT_VERSION}, "results": [')
    for number, result in enumerate(results):
        row = dict(zip(COLUMNS, cells_of(result), strict=True))
        row |= {name: row[name].split(",") if row[name] else [] for name in _LIST_COLUMNS}
        handle.write((",\n" if number else "\n") + json.dumps(row, ensure_ascii=False))
    handle.write("\n]}\n")


def json_schema() -> dict[str, Any]:
    """Later releases may add properties, so others are allowed."""
    share = {"minimum": 0, "maximum": 1}
    properties: dict[str, Any] = {}
    for name, kind in COLUMNS.items():
        if name in NUMBER_COLUMNS:
            properties[name] = {"type": "number" if kind is float else ["number", "null"], **share}
        else:
            properties[name] = (
                {"type": "array", "items": {"type": "string"}} if name in _LIST_COLUMNS else {"type": "string"}
            )
    properties["qc_status"] = {"enum": ["pass", "warn", "fail"]}
    required = list(COLUMNS)[: list(COLUMNS).index("model") + 1]  # the first release's results end there
    result = {"type": "object", "required": required, "properties": properties}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "varclass results",
        "type": "object",
        "required": ["format", "results"],
        "properties": {"format": {"const": FORMAT_VERSION}, "results": {"type": "array", "items": result}},
    }


def _write_parquet(results: Iterable[Result], path: Path) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    columns = [(name, pa.float64() if name in NUMBER_COLUMNS else pa.string()) for name in COLUMNS]
    schema, remaining = pa.schema(columns, {"varclass_results": str(FORMAT_VERSION)}), map(cells_of, results)
    with output_path(path) as partial, ParquetWriter(partial, schema, compression="zstd") as writer:
        while rows := list(islice(remaining, _PARQUET_ROWS)):
            writer.write_table(pa.table(list(zip(*rows, strict=True)), schema=schema))
