from pathlib import Path
from typing import Annotated

import typer

from varclass.cli import options
from varclass.cli.progress import counted, tell
from varclass.defaults import MIN_CONFIDENCE, MIN_DEPTH

_NOTICE = "For surveillance only. These results have not been validated for diagnosis or for a patient's care."


def report(
    inputs: options.Genomes,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for report.html and the exports.")],
    samples: Annotated[Path | None, typer.Option(help="A sheet of ids, dates and controls: CSV, TSV or xlsx.")] = None,
    lab: Annotated[str, typer.Option(help="The lab's name, for the heading.")] = "",
    notice: Annotated[str, typer.Option(help="The notice under the heading.", show_default=False)] = _NOTICE,
    model: options.Model = None,
    min_confidence: options.MinConfidence = MIN_CONFIDENCE,
    qc: options.Qc = None,
    mask: options.Masks = None,
    min_depth: options.MinDepth = MIN_DEPTH,
    threads: options.Threads = None,
    device: options.Device = "auto",
) -> None:
    """Write a run's report: one HTML file, with tables and exports for lab systems beside it."""
    from varclass.dispatch import reference_text
    from varclass.io.files import output_folder
    from varclass.io.inputs import read_genomes
    from varclass.io.sample_sheet import SampleSheet
    from varclass.lineage.classifier import LineageClassifier
    from varclass.lineage.model import LineageModel
    from varclass.models.store import open_model
    from varclass.report.lab_report import Letterhead, write_report
    from varclass.report.run import classify_run

    opened, sheet = open_model(model), SampleSheet(samples) if samples else None
    classifier = LineageClassifier(LineageModel(opened, device), min_confidence, options.parse_qc(qc))
    files = [*inputs, *(mask or ()), *([samples] if samples else ())]
    with output_folder(output, files) as folder:
        records = counted(read_genomes(inputs, reference_text(opened), mask or (), min_depth), "genomes")
        specimens = classify_run(classifier, records, sheet, threads)
        alerts = write_report(folder, specimens, sheet, classifier, Letterhead(lab, notice, files))
    tell(f"Wrote {output / 'report.html'}: {len(specimens):,} records, {len(alerts):,} items need attention")
