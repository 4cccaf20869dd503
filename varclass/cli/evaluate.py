from pathlib import Path
from typing import Annotated

import typer

from varclass.cli import options
from varclass.cli.progress import counted, tell
from varclass.defaults import MIN_CONFIDENCE


def evaluate(
    inputs: options.Inputs,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the tables and the plot.")],
    metadata: options.MetadataFiles = None,
    label: options.Label = None,
    model: options.Model = None,
    min_confidence: options.MinConfidence = MIN_CONFIDENCE,
    threads: options.Threads = None,
    device: options.Device = "auto",
) -> None:
    """Measure a model on labelled genomes: exact, coarser and wrong calls, by lineage, and calibration."""
    from varclass.data.labelled import open_labelled
    from varclass.dispatch import genome_classifier
    from varclass.evaluation.agreement import OUTCOMES, Referee
    from varclass.evaluation.metrics import write_evaluation
    from varclass.io.files import output_folder
    from varclass.models.store import open_model
    from varclass.parallel import map_labelled

    opened, labelled = open_model(model), open_labelled(inputs, metadata, label)
    referee = Referee(opened)
    results = map_labelled(genome_classifier(opened, device, min_confidence, {}), labelled, threads)
    with output_folder(output, [*inputs, *(metadata or ())]) as folder:
        judged = [
            referee.judge(result.lineage, result.confidence, entry.label, entry.as_of)
            for result, entry in counted(results, "genomes")
        ]
        summary = write_evaluation(judged, opened.id, folder)
    tell(labelled.summary())
    for name in (*OUTCOMES, "calibration_error"):
        if summary[name] is not None:
            print(f"{name:<18}{summary[name]:>8.2%}")
