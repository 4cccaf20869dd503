"""Sequences joined to their labels, with an account of every record."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from varclass.errors import VarclassError
from varclass.io.archives import is_archive
from varclass.io.fasta import Record, read_fasta
from varclass.io.files import STANDARD_STREAM, display_name
from varclass.io.metadata import Entry, Metadata

KEPT = "kept"


class LabelledRecords:
    """Streams the records that have a label. `on_record` hears of each record, and whether it was kept or why not."""

    def __init__(self, sequences: Sequence[Path], metadata: Metadata) -> None:
        self._sequences, self._metadata = sequences, metadata
        self.on_record: Callable[[str, str], object] | None = None
        self.source = metadata.source
        self.outcomes: Counter[str] = Counter()

    def __iter__(self) -> Iterator[tuple[Record, Entry]]:
        self.outcomes.clear()
        header = ""
        for record in read_fasta(self._sequences):
            entry, header = self._metadata.find(record.name), header or record.name
            outcome = entry if isinstance(entry, str) else "no_label" if not entry.label else KEPT
            if outcome == KEPT and not record.sequence.strip():
                outcome = "empty_sequence"
            self.outcomes[outcome] += 1
            if self.on_record:
                self.on_record(record.name, outcome)
            if outcome == KEPT and isinstance(entry, Entry):
                yield record, entry
        if not self.outcomes[KEPT]:
            raise VarclassError(self._why_none(header))

    def summary(self) -> str:
        dropped = ", ".join(f"{count:,} {reason}" for reason, count in self.outcomes.items() if reason != KEPT)
        return f"Kept {self.outcomes[KEPT]:,} of {self.outcomes.total():,} records" + (
            f"; dropped {dropped}" if dropped else ""
        )

    def _why_none(self, header: str) -> str:
        sequences, metadata = ", ".join(map(str, self._sequences)), self._metadata
        if set(self.outcomes) != {"no_metadata"}:
            return f"{metadata.source}: no record of {sequences} is usable ({self.summary()}); check the label column"
        example = metadata.first_name
        return (
            f"{sequences}: no header matches a row of {metadata.source} ({header[:60]!r} against {example[:60]!r}); "
            "give the metadata that belongs to these sequences"
        )


def open_labelled(
    sequences: Sequence[Path] | None, metadata: Sequence[Path] | None, label: str | None, twice: bool = False
) -> LabelledRecords:
    """Without metadata files, the labels are looked for in the archives that hold the sequences."""
    if not sequences:
        raise VarclassError("--metadata: labels need their genomes; add --sequences")
    if twice and (stream := next((path for path in sequences if path == STANDARD_STREAM or path.is_fifo()), None)):
        raise VarclassError(f"{display_name(stream)}: the genomes must be read twice; save them to a file first")
    tables = metadata or [path for path in sequences if is_archive(path)]
    if not tables:
        raise VarclassError(f"{sequences[0]}: genomes need their labels; add --metadata")
    return LabelledRecords(sequences, Metadata(tables, label))
