"""A record's result, and the table that holds a run's."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice, zip_longest
from pathlib import Path
from typing import IO, NamedTuple

from varclass.errors import VarclassError
from varclass.io.files import open_input
from varclass.io.tables import read_lines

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


def interleave_shards(paths: Sequence[Path]) -> Iterator[str]:
    """The lines of the whole table. Shards took the records in turn, so their rows are taken in turn too."""
    if repeated := next((path for path, times in Counter(map(Path.resolve, paths)).items() if times > 1), None):
        raise VarclassError(f"{repeated}: is given twice; give each shard once, from first to last")
    with ExitStack() as stack:
        shards = [read_lines(stack.enter_context(open_input(path)), str(path)) for path in paths]
        headers = [next(lines, "") for lines in shards]
        for path, header in zip(paths, headers, strict=True):
            if header != headers[0] or not header.startswith("name\tlineage\t"):
                raise VarclassError(f"{path}: is not a TSV from the same `varclass predict --shard`; give just those")
        yield headers[0]
        ended = None
        for lines in zip_longest(*shards):
            for path, line in zip(paths, lines, strict=True):
                if line is None:
                    ended = ended or path
                elif ended or not line.endswith("\n"):
                    raise VarclassError(
                        f"{ended or path}: has too few rows; give every shard whole, from first to last"
                    )
                else:
                    yield line
