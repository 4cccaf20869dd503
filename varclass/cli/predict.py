import sys
from typing import Annotated, Literal

import typer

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
    shard: options.Shard = "1/1",
    threads: options.Threads = None,
    device: options.Device = "auto",
) -> None:
    """Call each genome's lineage: one row a record, in input order."""
    from varclass.dispatch import genome_classifier, reference_text
    from varclass.io.files import refuse_overwrite
    from varclass.io.inputs import read_genomes
    from varclass.io.result_formats import format_of, write_results
    from varclass.models.store import model_path, open_model
    from varclass.models.summary import staleness
    from varclass.parallel import map_batches, take_shard

    refuse_overwrite(output, [*inputs, *(mask or ()), model_path(model)])
    opened = open_model(model)
    classifier = genome_classifier(opened, device, min_confidence, options.parse_qc(qc))
    records = read_genomes(inputs, reference_text(opened), mask or (), min_depth)
    results = map_batches(classifier, take_shard(records, *options.parse_shard(shard)), threads)
    shown = counted(results, "genomes", shown=bool(output) or not sys.stdout.isatty())
    write_results(shown, output, form or format_of(output), max_ambig)
    if warning := staleness(opened):
        tell(f"varclass: warning: {warning}")
