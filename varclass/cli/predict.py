import sys

from varclass.cli import options
from varclass.cli.progress import counted
from varclass.defaults import MIN_CONFIDENCE


def predict(
    inputs: options.Inputs,
    output: options.Output = None,
    model: options.Model = None,
    min_confidence: options.MinConfidence = MIN_CONFIDENCE,
    qc: options.Qc = None,
    threads: options.Threads = None,
    device: options.Device = "auto",
) -> None:
    """Call each genome's lineage: one row a record, in input order."""
    from varclass.batching import map_batches
    from varclass.io.fasta import read_fasta
    from varclass.io.files import open_output, refuse_overwrite
    from varclass.io.results import Result, write_tsv
    from varclass.models import model_path, open_model
    from varclass.prediction import genome_classifier

    refuse_overwrite(output, [*inputs, model_path(model)])
    classifier = genome_classifier(open_model(model), device, min_confidence, options.parse_qc(qc))
    results = map_batches(classifier, read_fasta(inputs), threads)
    with open_output(output) as handle:
        write_tsv(handle, Result._fields, counted(results, "genomes", shown=bool(output) or not sys.stdout.isatty()))
