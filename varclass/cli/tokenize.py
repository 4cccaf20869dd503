from pathlib import Path
from typing import Annotated

import typer

from varclass.cli import options
from varclass.cli.progress import counted, tell


def tokenize(
    inputs: options.Inputs,
    output: Annotated[Path, typer.Option("--output", "-o", help="The Parquet shard to write.")],
    metadata: options.MetadataFiles = None,
    label: options.Label = None,
    dataset: options.Dataset = None,
    reference: options.ReferenceFile = None,
    annotation: options.Annotation = None,
    shard: options.Shard = "1/1",
    threads: options.Threads = None,
) -> None:
    """Align labelled genomes once, into a shard for `varclass train --tokens`."""
    from varclass.data.labelled import open_labelled
    from varclass.genome.bases import decode
    from varclass.io.files import refuse_overwrite
    from varclass.io.token_shards import write_shard
    from varclass.lineage.scheme.building import SchemeFiles, align_labelled, choose_reference
    from varclass.parallel import take_shard

    refuse_overwrite(output, [*inputs, *(metadata or ()), dataset, reference, annotation])
    genome, _ = choose_reference(SchemeFiles(dataset, reference, annotation), None)
    labelled = open_labelled(inputs, metadata, label)
    aligned = align_labelled(take_shard(labelled, *options.parse_shard(shard)), genome, threads)
    count = write_shard(output, counted(aligned, "genomes"), decode(genome.sequence))
    tell(f"{labelled.summary()}; {count:,} of shard {shard} aligned")
