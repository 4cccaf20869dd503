from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from varclass.cli import options
from varclass.cli.progress import tell
from varclass.errors import VarclassError


def compare(
    old: Annotated[Path, typer.Argument(help="The earlier results: varclass's TSV or CSV, or pangolin's CSV.")],
    new: Annotated[Path, typer.Argument(help="The later results.")],
    output: options.Output = None,
    model: Annotated[str | None, typer.Option(help="The model whose hierarchy to use. [default: bundled]")] = None,
) -> None:
    """List the calls that changed between two runs, and which are only refinements."""
    from varclass.evaluation.agreement import Change, Referee
    from varclass.io.files import open_output, refuse_overwrite
    from varclass.io.results import write_tsv
    from varclass.io.tables import read_table
    from varclass.models.store import model_path, open_model

    refuse_overwrite(output, [old, new, model_path(model)])
    columns = {"name": ["name", "taxon"], "lineage": ["lineage"]}
    before, after = (
        [(row.cells["name"], row.cells["lineage"]) for row in read_table(path, columns)] for path in (old, new)
    )
    changes = list(Referee(open_model(model)).compare(before, after))
    counts = Counter(change.change for change in changes)
    if set(counts) == {"added", "removed"}:
        raise VarclassError(f"{new}: shares no record name with {old}; give two runs on the same genomes")
    with open_output(output) as handle:
        write_tsv(handle, Change._fields, (change for change in changes if change.change != "same"))
    tell(", ".join(f"{count:,} {change}" for change, count in counts.most_common()))
