"""Files that define lineages beyond a dataset's tree: aliases, designation dates, clades and Freyja barcodes."""

import json
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from varclass.errors import VarclassError
from varclass.io.dates import clean_dates
from varclass.io.files import open_input, read_whole
from varclass.io.tables import read_table


class Barcodes(NamedTuple):
    source: str
    lineages: list[str]
    substitutions: list[str]  # as C241T
    carried: np.ndarray  # (lineages, substitutions) bool


def read_aliases(path: Path) -> dict[str, str | list[str]]:
    try:
        aliases = json.loads(read_whole(path))
    except (ValueError, RecursionError):
        aliases = None
    if not isinstance(aliases, dict) or not all(isinstance(value, str | list) for value in aliases.values()):
        raise VarclassError(f"{path}: is not a Pango alias key; give pango-designation's alias_key.json")
    return aliases


def read_designations(path: Path) -> dict[str, str]:
    columns = {"lineage": ["lineage"], "day": ["designated", "designation_date", "date"]}
    days = {row.cells["lineage"]: row.cells["day"] for row in read_table(path, columns)}
    cleaned = clean_dates(days.values(), str(path))
    return {lineage: cleaned[day] for lineage, day in days.items()}


def read_clades(path: Path) -> dict[str, str]:
    """Each clade's root lineage or WHO name."""
    rows = read_table(path, {"clade": ["clade"], "name": ["name", "lineage"]})
    return {row.cells["clade"]: row.cells["name"] for row in rows}


def read_barcodes(path: Path) -> Barcodes:
    import pandas as pd

    remedy = "give Freyja's CSV, with a row for each lineage and a 0 or 1 for each substitution"
    lineages: list[str] = []
    carried = []
    with open_input(path) as handle:
        try:
            for part in pd.read_csv(handle, index_col=0, chunksize=1000, keep_default_na=False, low_memory=False):
                lineages += map(str, part.index)
                carried.append(part.to_numpy(np.float32) > 0.5)
                substitutions = [str(column).strip().upper() for column in part.columns]
        except ValueError:
            raise VarclassError(f"{path}: is not a whole barcode table; {remedy}") from None
    if not lineages or not substitutions:
        raise VarclassError(f"{path}: holds no barcodes; {remedy}")
    if odd := next((one for one in substitutions if not re.fullmatch(r"[ACGT]\d+[ACGT]", one)), None):
        raise VarclassError(f"{path}: column {odd[:40]!r} is not a substitution such as C241T; {remedy}")
    return Barcodes(str(path), lineages, substitutions, np.concatenate(carried))
