import sys
from typing import Annotated, Literal

import typer

from varclass import __version__
from varclass.cli import options
from varclass.cli.progress import counted, tell
from varclass.defaults import MAX_AMBIGUITY, MIN_CONFIDENCE, MIN_DEPTH

Format = Literal["tsv", "csv", "json", "parquet", "pangolin"]


def predict(
    inputs: options.Genomes,
    output: options.Output = None,
    form: Annotated[Format | None, typer.Option("--format", help="[default: by the output's ending, or tsv]")] = None,
    model: options.Model = None,
    min_confidence: options.MinConfidence = MIN_CONFIDENCE,
    qc: options.Qc = None,
    max_ambig: Annotated[
        float,
        typer.Option(min=0, max=1, help="In the pangolin format, fail a genome with more than this share unread."),
    ] = MAX_AMBIGUITY,
    mask: options.Masks = None,
    min_depth: options.MinDepth = MIN_DEPTH,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Take only every Nth record, starting with the Ith, for `gather`.")
    ] = None,
    threads: options.Threads = None,
    device: options.Device = "auto",
) -> None:
    """Call each genome's lineage: one row a record, in input order."""
    from varclass.dispatch import genome_classifier, reference_text
    from varclass.io.files import refuse_overwrite
    from varclass.io.inputs import read_genomes
    from varclass.io.result_formats import format_of, write_results
    from varclass.io.result_shards import Run, write_result_shard
    from varclass.models.age import staleness
    from varclass.models.store import model_path, open_model
    from varclass.parallel import map_batches, take_shard

    refuse_overwrite(output, [*inputs, *(mask or ()), model_path(model)])
    number, shards = (1, 1) if shard is None else options.parse_shard(shard)
    opened, thresholds, chosen = open_model(model), options.parse_qc(qc), form or format_of(output)
    classifier = genome_classifier(opened, device, min_confidence, thresholds)
    records = read_genomes(inputs, reference_text(opened), mask or (), min_depth)
    # `gather` joins only TSV, and the other formats have readers that expect exactly their columns.
    run = Run(opened.digest, [__version__, min_confidence, thresholds]) if shard and chosen == "tsv" else None
    results = map_batches(classifier, take_shard(run.watch(records) if run else records, number, shards), threads)
    shown = counted(results, "genomes", shown=bool(output) or not sys.stdout.isatty())
    if run:
        write_result_shard(shown, output, number, shards, run)
    else:
        write_results(shown, output, chosen, max_ambig)
    if warning := staleness(opened):
        tell(f"varclass: warning: {warning}")
