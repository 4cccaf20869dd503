from pathlib import Path
from typing import Annotated

import typer

from varclass.cli import options
from varclass.cli.progress import tell
from varclass.errors import VarclassError


def split(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Labelled genomes: FASTA files or archives.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the train and test files.")],
    metadata: options.MetadataFiles = None,
    label: options.Label = None,
    test_share: Annotated[float, typer.Option(min=0, max=0.9, help="The share of each lineage to test on.")] = 0.2,
    rare: Annotated[int, typer.Option(min=2, help="A lineage with fewer distinct genomes is kept for training.")] = 5,
    after: Annotated[str, typer.Option(metavar="DATE", help="Instead, test on the genomes collected after this.")] = "",
    hold_out: Annotated[list[str] | None, typer.Option(help="Test on all of this lineage, and train on none.")] = None,
    aliases: Annotated[Path | None, typer.Option(help="Pango's alias_key.json: hold out descendants too.")] = None,
    seed: options.Seed = 0,
) -> None:
    """Split labelled genomes by lineage or by date, with identical genomes kept on one side."""
    from varclass.data import splitting
    from varclass.data.ingest import write_parts
    from varclass.data.labelled import open_labelled
    from varclass.genome.lineages import Hierarchy, PangoNames
    from varclass.io.dates import clean_dates
    from varclass.io.files import output_folder
    from varclass.io.pango import read_aliases

    day = clean_dates([after], "--after")[after]
    if after and not day:
        raise VarclassError(f"--after {after}: is not a date; write it as YYYY-MM-DD")
    hierarchy = Hierarchy.of({}, PangoNames(read_aliases(aliases)) if aliases else None)
    members = splitting.Members(open_labelled(inputs, metadata, label, twice=True))
    held = splitting.labels_within(hold_out or (), members, hierarchy)
    tested = splitting.split(members, test_share, rare, day, held, seed)
    parts = (splitting.TEST if is_tested else splitting.TRAIN for is_tested in tested)
    with output_folder(output, [*inputs, *(metadata or ())]) as folder:
        write_parts(members.read_again(inputs), parts, folder, (splitting.TRAIN, splitting.TEST))
    tell(f"{members.summary}: {(~tested).sum():,} to train on, {tested.sum():,} to test on")
