from pathlib import Path
from typing import Annotated

import typer

from varclass.cli import options
from varclass.cli.progress import tell


def gather(
    shards: Annotated[list[Path], typer.Argument(help="The TSV of each `predict --shard`, from first to last.")],
    output: options.Output = None,
) -> None:
    """Join the results of a sharded prediction, in the order of its input."""
    from varclass.io.files import open_output, refuse_overwrite
    from varclass.io.result_shards import interleave_shards

    refuse_overwrite(output, shards)
    with open_output(output) as handle:
        handle.writelines(interleave_shards(shards, lambda warning: tell(f"varclass: warning: {warning}")))
