from pathlib import Path
from typing import Annotated

import typer

from varclass.cli import options
from varclass.cli.progress import counted, tell


def ingest(
    inputs: options.Inputs,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the sequences, labels and account.")],
    metadata: options.MetadataFiles = None,
    label: options.Label = None,
) -> None:
    """Join downloaded genomes to their metadata, keeping only names, labels and dates."""
    from varclass.data.ingest import ingest
    from varclass.data.labelled import open_labelled
    from varclass.io.files import output_folder

    labelled = open_labelled(inputs, metadata, label)
    with output_folder(output, [*inputs, *(metadata or ())]) as folder:
        ingest(labelled, folder, lambda pairs: counted(pairs, "genomes"))
    tell(labelled.summary())
