from pathlib import Path
from typing import Annotated, Literal

import typer

from varclass.cli import options

Damage = Literal["none", "dropout", "backfill", "contamination", "fragment", "mixture", "recombinant"]


def simulate(
    output: options.Output = None,
    count: Annotated[int, typer.Option("--count", "-n", min=1, help="How many genomes.")] = 10,
    lineage: Annotated[
        list[str] | None, typer.Option(help="Repeat for several. [default: natural frequencies]")
    ] = None,
    damage: Annotated[Damage, typer.Option(help="What to do to each genome.")] = "none",
    share: Annotated[float | None, typer.Option(min=0, max=1, help="How much of it to damage.")] = None,
    private: Annotated[int | None, typer.Option(min=0, max=10_000, help="Private changes. [default: about 4]")] = None,
    metadata: Annotated[Path | None, typer.Option(help="Also write the truth about each genome, as TSV.")] = None,
    model: options.Model = None,
    seed: options.Seed = 0,
) -> None:
    """Write simulated genomes of a model's lineages, as FASTA."""
    from varclass.io.fasta import write_fasta
    from varclass.io.files import open_output, refuse_overwrite
    from varclass.io.results import write_tsv
    from varclass.lineage.model import scheme_of
    from varclass.lineage.simulate.runs import Truth, simulate_run
    from varclass.models.store import model_path, open_model

    if output and metadata and output.resolve() == metadata.resolve():
        raise typer.BadParameter("give the genomes and their truth a file each", param_hint="--metadata")
    for path in (output, metadata):
        refuse_overwrite(path, [model_path(model)])
    truths = []
    with open_output(output) as handle:
        for record, truth in simulate_run(
            scheme_of(open_model(model)), count, lineage or (), damage, share, private, seed
        ):
            write_fasta(handle, [record])
            truths.append(truth)
        if metadata:
            with open_output(metadata) as table:
                write_tsv(table, Truth._fields, truths)
