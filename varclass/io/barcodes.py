"""Freyja's barcodes: the substitutions of each lineage, as CSV or Feather."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from varclass.errors import VarclassError
from varclass.io.files import ending, open_input

if TYPE_CHECKING:
    from pandas import DataFrame

_REMEDY = "give Freyja's CSV or Feather file, with a row for each lineage and a 0 or 1 for each substitution"
_CHANGE = re.compile(r"[A-Z-]\d+[A-Z-]")
_SUBSTITUTION = re.compile(r"[A-Z]\d+[ACGT]")


class Barcodes(NamedTuple):
    source: str
    lineages: list[str]
    substitutions: list[str]  # as C241T
    carried: np.ndarray  # (lineages, substitutions) bool


def read_barcodes(path: Path) -> Barcodes:
    """A column such as A1672R, whose new base is not one base, defines nothing and is left out."""
    lineages: list[str] = []
    carried = []
    try:
        for part in _parts(path):
            lineages += map(str, part.index)
            carried.append(part.to_numpy(np.float32) > 0.5)
            columns = [str(column).strip().upper() for column in part.columns]
    except (ValueError, KeyError, TypeError):
        raise VarclassError(f"{path}: is not a whole barcode table; {_REMEDY}") from None
    if not lineages or not columns:
        raise VarclassError(f"{path}: holds no barcodes; {_REMEDY}")
    if odd := next((one for one in columns if not _CHANGE.fullmatch(one)), None):
        raise VarclassError(f"{path}: column {odd[:40]!r} is not a substitution such as C241T; {_REMEDY}")
    kept = [index for index, name in enumerate(columns) if _SUBSTITUTION.fullmatch(name)]
    return Barcodes(str(path), lineages, [columns[index] for index in kept], np.concatenate(carried).take(kept, axis=1))


def _parts(path: Path) -> Iterator["DataFrame"]:
    import pandas as pd

    with open_input(path) as handle:
        if ending(path) == ".feather":
            yield pd.read_feather(io.BytesIO(handle.read())).set_index("index")
        else:
            yield from pd.read_csv(handle, index_col=0, chunksize=1000, keep_default_na=False, low_memory=False)
