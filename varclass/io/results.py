"""A record's result, and the table that holds a run's."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import IO, NamedTuple

FORMAT_VERSION = 1
_ROWS_AT_ONCE = 100


class Result(NamedTuple):
    """One record's row. docs/output.md describes each column; lists are comma-separated text."""

    name: str
    lineage: str
    confidence: float = 0.0
    clade: str = ""
    variant: str = ""
    coverage: float = 0.0
    qc_status: str = "fail"
    flags: str = ""
    note: str = ""
    best_lineage: str = ""
    best_probability: float | None = None
    alternatives: str = ""
    components: str = ""
    breakpoint: str = ""
    missing_share: float | None = None
    spike_coverage: float | None = None
    defining_coverage: float | None = None
    substitutions: str = ""
    deletions: str = ""
    insertions: str = ""
    aa_substitutions: str = ""
    aa_deletions: str = ""
    missing: str = ""
    ambiguous_sites: str = ""
    private_mutations: str = ""
    reversions: str = ""
    snp_clusters: str = ""
    frame_shifts: str = ""
    early_stops: str = ""
    model: str = ""

    def note_for(self, flag: str) -> str:
        """A flag's sentence, or nothing if it wasn't raised. The note has one for each flag, in the same order."""
        sentences = re.split(r"(?<=\.) (?=[A-Z0-9])", self.note)
        return dict(zip(self.flags.split(","), sentences, strict=False)).get(flag, "")


def tsv_line(cells: Iterable[object]) -> str:
    """As the csv module writes it, without its scan of every character of the long lists."""
    texts = [cell if type(cell) is str else "" if cell is None else str(cell) for cell in cells]
    line = "\t".join(texts)
    if '"' in line or "\n" in line or "\r" in line or line.count("\t") >= len(texts):
        line = "\t".join('"' + text.replace('"', '""') + '"' if set(text) & set('"\t\n\r') else text for text in texts)
    return line + "\n"


def write_tsv(handle: IO[str], header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """The header waits for the first row, so input that is refused outright prints nothing."""
    lines = map(tsv_line, rows)
    first = next(lines, "")
    handle.write(tsv_line(header) + first)
    # Every write to the system hands the GIL around the threads, so there are few.
    while chunk := "".join(islice(lines, _ROWS_AT_ONCE)):
        handle.write(chunk)
