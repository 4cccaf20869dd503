from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from varclass.cli import options
from varclass.cli.train_and_save import train_and_save
from varclass.core.settings import GrowthSettings, TrainingSettings
from varclass.errors import VarclassError

if TYPE_CHECKING:
    from varclass.models.job import Job
    from varclass.models.model_file import ModelFile


def train(
    output: options.ModelOutput,
    dataset: options.Dataset = None,
    barcodes: Annotated[Path | None, typer.Option(help="Freyja barcodes, for lineages that the tree lacks.")] = None,
    aliases: Annotated[Path | None, typer.Option(help="Pango's alias_key.json: read the names as Pango's.")] = None,
    designations: Annotated[Path | None, typer.Option(help="A table of `lineage` and `designated` date.")] = None,
    clades: Annotated[Path | None, typer.Option(help="Nextstrain's YAML, or a table of `clade` and `name`.")] = None,
    notes: Annotated[Path | None, typer.Option(help="Pango's lineage_notes.txt: call no withdrawn name.")] = None,
    sequences: options.Sequences = None,
    metadata: options.MetadataFiles = None,
    tokens: Annotated[list[Path] | None, typer.Option(help="A shard from `varclass tokenize`; repeatable.")] = None,
    label: options.Label = None,
    reference: options.ReferenceFile = None,
    annotation: options.Annotation = None,
    exclude_lineage: Annotated[
        list[str] | None, typer.Option(help="Leave out this lineage and its descendants.")
    ] = None,
    exclude_recombinants: Annotated[
        bool, typer.Option("--exclude-recombinants", help="Also leave out the recombinants of excluded lineages.")
    ] = False,
    tokenizer: Annotated[
        Literal["variant", "kmer"], typer.Option(help="kmer: plain k-mers, no reference.")
    ] = "variant",
    kmer_size: Annotated[
        int | None, typer.Option("--kmer-size", "-k", min=1, max=31, help="[default: 3; kmer: 13]")
    ] = None,
    start: options.StartModel = None,
    steps: options.Steps = None,
    heads: options.Heads = None,
    growth: options.Growth = "task",
    prune: options.Prune = GrowthSettings.prune,
    grow_rank: options.GrowRank = GrowthSettings.grow_rank,
    grow_depth: options.GrowDepth = GrowthSettings.grow_depth,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    device: options.Device = "auto",
    batch_size: options.BatchSize = None,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Start from one untrained head, not from the bundled model's heads.")
    ] = False,
) -> None:
    """Train a model on any mix of a tree, barcodes and labelled genomes. Run it again to resume after a stop."""
    from varclass.data.labelled import open_labelled
    from varclass.lineage.scheme.building import SchemeFiles
    from varclass.lineage.train.inputs import TrainingInputs, train_from_inputs
    from varclass.models.store import model_path, open_model

    if start and from_scratch:
        raise VarclassError("--from-scratch: can't be given with --from; leave one of them out")
    files = SchemeFiles(dataset, reference, annotation, barcodes, aliases, designations, clades, notes)
    previous = open_model(start) if start else None
    plain = tokenizer == "kmer" or (previous is not None and previous.kind == "kmer")
    labelled = open_labelled(sequences, metadata, label, twice=plain) if sequences or metadata else None
    if plain and (files != SchemeFiles() or exclude_lineage or tokens or labelled is None):
        raise VarclassError("--tokenizer kmer learns from labelled genomes alone: give just --sequences and --metadata")

    def run(job: "Job") -> "ModelFile":
        if plain and labelled:
            from varclass.dense.kmers import train_kmers

            return train_kmers(labelled, kmer_size, labelled.source, job, previous)
        excluded, shards = exclude_lineage or (), tokens or ()
        given = TrainingInputs(
            files, labelled, label, excluded, exclude_recombinants, kmer_size, previous, shards, from_scratch
        )
        return train_from_inputs(given, job)

    inputs = asdict(files) | {"from": model_path(start) if start else None}
    for role, paths in (("sequences", sequences), ("metadata", metadata), ("tokens", tokens)):
        inputs |= {f"{role} {number}": path for number, path in enumerate(paths or (), start=1)}
    choices = {"label": label, "exclude": exclude_lineage, "exclude_recombinants": exclude_recombinants, "k": kmer_size}
    rules = GrowthSettings(growth, heads, prune, grow_rank, grow_depth)
    settings = TrainingSettings(steps or 0, batch_size=batch_size or 0, seed=seed, device=device, growth=rules)
    train_and_save(run, settings, output, inputs, choices | {"from_scratch": from_scratch}, threads)
