"""From downloads to clean labelled genomes: one FASTA, its metadata, and an account of every record."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from xopen import xopen

from varclass.data.labelled import LabelledRecords
from varclass.io.fasta import Record
from varclass.io.files import open_output
from varclass.io.metadata import Entry
from varclass.io.results import tsv_line

FORMAT_VERSION = 1


@contextmanager
def labelled_writer(sequences: Path, metadata: Path) -> Iterator[Callable[[Record, Entry], None]]:
    """Rows are named by the whole header, so that the two files join exactly."""
    with xopen(sequences, "wb", threads=0) as fasta, open_output(metadata) as table:

        def write(record: Record, entry: Entry) -> None:
            fasta.write(b">%b\n%b\n" % (record.name.encode(), b"".join(record.sequence.split())))
            table.write(tsv_line((record.name, entry.label, entry.date, entry.as_of)))

        table.write(tsv_line(("strain", "lineage", "date", "labelled_as_of")))
        yield write


def ingest(
    labelled: LabelledRecords, folder: Path, watch: Callable[[LabelledRecords], Iterable[tuple[Record, Entry]]]
) -> None:
    with (
        labelled_writer(folder / "sequences.fasta.zst", folder / "metadata.tsv") as write,
        open_output(folder / "records.tsv") as account,
    ):
        account.write(tsv_line(("name", "outcome")))
        labelled.on_record = lambda name, outcome: account.write(tsv_line((name, outcome)))
        for record, entry in watch(labelled):
            write(record, entry)
    summary = {"format": FORMAT_VERSION, "records": labelled.outcomes.total(), **labelled.outcomes}
    (folder / "summary.json").write_text(json.dumps(summary, indent=2) + "\n")


def write_parts(
    pairs: Iterable[tuple[Record, Entry]], parts: Iterable[str], folder: Path, names: Sequence[str]
) -> None:
    """Write each genome to the files of its part."""
    with ExitStack() as stack:
        writers = {
            name: stack.enter_context(labelled_writer(folder / f"{name}.fasta.zst", folder / f"{name}.tsv"))
            for name in names
        }
        for (record, entry), part in zip(pairs, parts, strict=True):
            writers[part](record, entry)
