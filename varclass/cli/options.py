"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from varclass.core.settings import DeviceName, GrowthSignal

Inputs = Annotated[
    list[Path], typer.Argument(metavar="INPUT...", help="FASTA files: plain, gz, bz2, xz or zst; - for standard input.")
]
Genomes = Annotated[
    list[Path],
    typer.Argument(metavar="INPUT...", help="FASTA (compressed, in an archive, or - for stdin), BAM, CRAM or VCF."),
]
Masks = Annotated[list[Path] | None, typer.Option(help="A BED file of uncovered sites, for each VCF in turn.")]
MinDepth = Annotated[int, typer.Option(min=1, help="In BAM, CRAM and VCF input, a site with fewer reads is N.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Where to write. [default: standard output]")]
Model = Annotated[str | None, typer.Option(help="A model file, or an updated model's name. [default: bundled]")]
Threads = Annotated[int | None, typer.Option("--threads", "-t", min=1, help="CPU threads. [default: all]")]
Device = Annotated[DeviceName, typer.Option(help="Where the network runs.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed and inputs give the same result.")]

ModelOutput = Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")]
StartModel = Annotated[str | None, typer.Option("--from", help="Carry on from this model, pruning and regrowing it.")]
Steps = Annotated[int | None, typer.Option(min=1, help="Training steps. [default: as many as the data needs]")]
BatchSize = Annotated[
    int | None, typer.Option(min=1, max=8192, help="Examples in a step. [default: by the task and the device]")
]
Heads = Annotated[int | None, typer.Option(min=1, max=64, help="Train a static model with this many heads.")]
Growth = Annotated[GrowthSignal, typer.Option(help="The growth signal: weighted by the task's error, or the paper's.")]
Prune = Annotated[bool, typer.Option(help="Remove heads whose energy stays low.")]
GrowRank = Annotated[bool, typer.Option(help="Let the residual set each new head's dimension.")]
GrowDepth = Annotated[bool, typer.Option(help="Add layers when more heads no longer help.")]

MinConfidence = Annotated[float, typer.Option(min=0, max=1, help="Call the deepest lineage that is this probable.")]
Qc = Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Override a QC threshold; `info` lists them.")]
Sequences = Annotated[list[Path] | None, typer.Option(help="Labelled genomes: FASTA, or an archive that holds it.")]
MetadataFiles = Annotated[list[Path] | None, typer.Option(help="Their labels: CSV, TSV or xlsx.")]
Label = Annotated[str | None, typer.Option(help="The metadata column, or tree attribute, that holds the lineage.")]
Dataset = Annotated[Path | None, typer.Option(help="A Nextclade dataset, as a folder or a zip.")]
ReferenceFile = Annotated[Path | None, typer.Option(help="In place of a dataset: FASTA, GenBank, or a model's own.")]
Annotation = Annotated[Path | None, typer.Option(help="The reference's genes, as GFF3 or GenBank.")]
Shard = Annotated[str, typer.Option(metavar="I/N", help="Take only every Nth record, starting with the Ith.")]


def parse_qc(settings: list[str] | None) -> dict[str, float]:
    try:
        return {
            name.strip().replace("-", "_"): float(value) for name, value in (one.split("=") for one in settings or ())
        }
    except ValueError:
        raise typer.BadParameter("write each as NAME=NUMBER, such as min_coverage=0.9", param_hint="--qc") from None


def parse_shard(shard: str) -> tuple[int, int]:
    number, _, shards = shard.partition("/")
    if not (number.isdecimal() and shards.isdecimal() and 1 <= int(number) <= int(shards) <= 1_000_000):
        raise typer.BadParameter("write it as I/N with I from 1 to N, such as 2/8", param_hint="--shard")
    return int(number), int(shards)
