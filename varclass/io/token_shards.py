"""Token shards: labelled genomes as their events against one reference, in Parquet."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile, ParquetWriter

from varclass.errors import VarclassError
from varclass.genome.events import LabelledGenome, check_events
from varclass.io.files import output_path, read_errors

FORMAT_VERSION = 1
_HEADER_KEY = b"varclass_tokens"
_ROWS_AT_ONCE = 2000
_SCHEMA = pa.schema(
    [("events", pa.list_(pa.int32())), *((name, pa.string()) for name in ("label", "as_of", "date", "name"))]
)


def _reference_digest(sequence: str) -> str:
    return hashlib.sha256(sequence.encode()).hexdigest()


def write_shard(path: Path, rows: Iterable[LabelledGenome], reference: str) -> int:
    """Returns the number of rows."""
    header = {"format": FORMAT_VERSION, "reference_sha256": _reference_digest(reference)}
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


def read_shard(path: Path, reference: str) -> Iterator[LabelledGenome]:
    with read_errors(str(path)), path.open("rb") as handle:
        try:
            shard = ParquetFile(handle, page_checksum_verification=True)
            header = json.loads(shard.schema_arrow.metadata[_HEADER_KEY])
            if header["format"] > FORMAT_VERSION:
                raise VarclassError(f"{path}: shard format {header['format']} is too new; upgrade varclass to read it")
            if header["reference_sha256"] != _reference_digest(reference):
                raise VarclassError(f"{path}: was tokenised against another reference; tokenise the genomes again")
            for batch in shard.iter_batches(_ROWS_AT_ONCE, columns=_SCHEMA.names):
                texts = (column.to_pylist() for column in batch.columns[1:])
                for events, *row in zip(batch["events"], *texts, strict=True):
                    checked = check_events(events.values.to_numpy().astype(np.int32).reshape(-1, 4), len(reference))
                    yield LabelledGenome(checked, *row)
        except (pa.ArrowException, KeyError, TypeError, ValueError):
            raise VarclassError(f"{path}: is not a whole token shard; make it again with `varclass tokenize`") from None
