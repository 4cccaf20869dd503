"""Token shards: labelled genomes as their events against one reference, in Parquet."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile, ParquetWriter

from varclass.errors import VarclassError
from varclass.io.files import output_path, read_errors

FORMAT_VERSION = 1
_HEADER_KEY = b"varclass_tokens"
_ROWS_AT_ONCE = 2000
_SCHEMA = pa.schema(
    [("events", pa.list_(pa.int32())), *((name, pa.string()) for name in ("label", "as_of", "date", "name"))]
)


class ShardRow(NamedTuple):
    events: np.ndarray  # (rows, 4); stored flat
    label: str
    as_of: str
    date: str
    name: str


def reference_digest(sequence: str) -> str:
    return hashlib.sha256(sequence.encode()).hexdigest()


def write_shard(path: Path, rows: Iterable[ShardRow], reference: str) -> int:
    """Returns the number of rows."""
    header = {"format": FORMAT_VERSION, "reference_sha256": reference_digest(reference)}
    schema, remaining, count = _SCHEMA.with_metadata({_HEADER_KEY: json.dumps(header)}), iter(rows), 0
    with (
        output_path(path) as partial,
        ParquetWriter(partial, schema, compression="zstd", write_page_checksum=True) as writer,
    ):
        while batch := list(islice(remaining, _ROWS_AT_ONCE)):
            events, *texts = zip(*batch, strict=True)
            writer.write_table(pa.table([[one.ravel() for one in events], *texts], schema=schema))
            count += len(batch)
    return count


def read_shard(path: Path, reference: str) -> Iterator[ShardRow]:
    with read_errors(str(path)), path.open("rb") as handle:
        try:
            shard = ParquetFile(handle, page_checksum_verification=True)
            header = json.loads(shard.schema_arrow.metadata[_HEADER_KEY])
            if header["format"] > FORMAT_VERSION:
                raise VarclassError(f"{path}: shard format {header['format']} is too new; upgrade varclass to read it")
            if header["reference_sha256"] != reference_digest(reference):
                raise VarclassError(f"{path}: was tokenised against another reference; tokenise the genomes again")
            for batch in shard.iter_batches(_ROWS_AT_ONCE, columns=_SCHEMA.names):
                texts = (column.to_pylist() for column in batch.columns[1:])
                for events, *row in zip(batch["events"], *texts, strict=True):
                    yield ShardRow(
                        _checked(events.values.to_numpy().astype(np.int32).reshape(-1, 4), len(reference)), *row
                    )
        except (pa.ArrowException, KeyError, TypeError, ValueError):
            raise VarclassError(f"{path}: is not a whole token shard; make it again with `varclass tokenize`") from None


def _checked(events: np.ndarray, length: int) -> np.ndarray:
    """Compiled code trusts events to be in order and within the reference."""
    kinds, starts, ends, bases = events.T
    in_order = (np.diff(events[:, 1:3].ravel(), prepend=0, append=length) >= 0).all()
    if not (in_order and ((ends > starts) | (kinds == 2)).all() and (kinds | bases >= 0).all() and (bases < 16).all()):
        raise ValueError("an event is out of range")
    return events
