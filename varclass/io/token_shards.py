"""Token shards: labelled genomes as their events against one reference, in Parquet.

Parquet's checksums cover the pages' data, but neither their headers nor the footer, where one wrong bit can drop rows.
So the footer also holds a digest of our header and of every row. Shards from before it was added have none.
"""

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
_DIGEST_KEY = b"varclass_sha256"
_ROWS_AT_ONCE = 2000
_SCHEMA = pa.schema(
    [("events", pa.list_(pa.int32())), *((name, pa.string()) for name in ("label", "as_of", "date", "name"))]
)


def _reference_digest(sequence: str) -> str:
    return hashlib.sha256(sequence.encode()).hexdigest()


def _row_bytes(genome: LabelledGenome) -> bytes:
    return json.dumps([len(genome.events), *genome[1:]]).encode() + genome.events.astype("<i4").tobytes()


def write_shard(path: Path, rows: Iterable[LabelledGenome], reference: str) -> int:
    """Returns the number of rows."""
    # The header promises the digest, so that a shard which has lost it can't pass for an older one.
    header = json.dumps({"format": FORMAT_VERSION, "reference_sha256": _reference_digest(reference), "digest": True})
    schema, remaining, count = _SCHEMA.with_metadata({_HEADER_KEY: header}), iter(rows), 0
    digest = hashlib.sha256(header.encode())
    with (
        output_path(path) as partial,
        ParquetWriter(partial, schema, compression="zstd", write_page_checksum=True) as writer,
    ):
        while batch := list(islice(remaining, _ROWS_AT_ONCE)):
            events, *texts = zip(*batch, strict=True)
            writer.write_table(pa.table([[one.ravel() for one in events], *texts], schema=schema))
            digest.update(b"".join(map(_row_bytes, batch)))
            count += len(batch)
        writer.add_key_value_metadata({_DIGEST_KEY: digest.hexdigest()})
    return count


def read_shard(path: Path, reference: str) -> Iterator[LabelledGenome]:
    """Damage may show only after the last row, so read them all before using any."""
    damaged = VarclassError(f"{path}: is not a whole token shard; make it again with `varclass tokenize`")
    with read_errors(str(path)), path.open("rb") as handle:
        try:
            shard = ParquetFile(handle, page_checksum_verification=True)
            header_text = shard.schema_arrow.metadata[_HEADER_KEY]
            header, digest, count = json.loads(header_text), hashlib.sha256(header_text), 0
            if header["format"] > FORMAT_VERSION:
                raise VarclassError(f"{path}: shard format {header['format']} is too new; upgrade varclass to read it")
            if header["reference_sha256"] != _reference_digest(reference):
                raise VarclassError(f"{path}: was tokenised against another reference; tokenise the genomes again")
            for genome in _genomes(shard, len(reference)):
                digest.update(_row_bytes(genome))
                count += 1
                yield genome
            stored = shard.metadata.metadata.get(_DIGEST_KEY)
            if count != shard.metadata.num_rows:
                raise damaged
            if (stored or header.get("digest")) and stored != digest.hexdigest().encode():
                raise damaged
        except (pa.ArrowException, AttributeError, KeyError, RecursionError, TypeError, ValueError):
            raise damaged from None


def _genomes(shard: ParquetFile, length: int) -> Iterator[LabelledGenome]:
    for batch in shard.iter_batches(_ROWS_AT_ONCE, columns=_SCHEMA.names):
        texts = (batch[name].to_pylist() for name in _SCHEMA.names[1:])
        for events, *row in zip(batch["events"], *texts, strict=True):
            yield LabelledGenome(check_events(events.values.to_numpy().astype(np.int32).reshape(-1, 4), length), *row)
