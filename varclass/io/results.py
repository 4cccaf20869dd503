"""A record's result, and the table that holds a run's."""

from collections.abc import Iterable
from itertools import islice
from typing import IO, Any, NamedTuple, get_type_hints

from varclass.genome.qc import Finding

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
    findings: tuple[Finding, ...] = ()  # written as three columns: qc_status, flags and note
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
    suspect_regions: str = ""

    @property
    def qc_status(self) -> str:
        if not self.findings:
            return "pass"
        return "fail" if any(one.status == "fail" for one in self.findings) else "warn"

    @property
    def flags(self) -> str:
        return ",".join([one.flag for one in self.findings]) if self.findings else ""

    @property
    def note(self) -> str:
        return " ".join([one.note for one in self.findings]) if self.findings else ""

    def finding(self, flag: str) -> Finding | None:
        return next((one for one in self.findings if one.flag == flag), None)


def _column_types() -> dict[str, object]:
    columns: dict[str, object] = {}
    for name, kind in get_type_hints(Result).items():
        columns |= dict.fromkeys(("qc_status", "flags", "note"), str) if name == "findings" else {name: kind}
    return columns


COLUMNS = _column_types()  # in the order in which they are written
_FINDINGS = Result._fields.index("findings")


def cells_of(result: Result) -> tuple[Any, ...]:
    """A cell for each of `COLUMNS`."""
    return (*result[:_FINDINGS], result.qc_status, result.flags, result.note, *result[_FINDINGS + 1 :])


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
