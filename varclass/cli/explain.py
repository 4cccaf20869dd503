import json
from pathlib import Path
from typing import Annotated

import typer

from varclass.cli import options
from varclass.defaults import MIN_CONFIDENCE, MIN_DEPTH


def explain(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Genomes or, for a text model, a table.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="OUT.html or OUT.json. [default: print JSON]")
    ] = None,
    name: Annotated[str | None, typer.Option(help="Just the record with this header, or first word of it.")] = None,
    model: options.Model = None,
    min_confidence: options.MinConfidence = MIN_CONFIDENCE,
    mask: options.Masks = None,
    min_depth: options.MinDepth = MIN_DEPTH,
) -> None:
    """Show why each genome got its call: the votes by head and mutation, and where each head attends."""
    from varclass.dispatch import explain_genomes, explain_texts, reference_text
    from varclass.io.files import ending, open_output, refuse_overwrite
    from varclass.io.inputs import read_genomes
    from varclass.models.store import model_path, open_model

    refuse_overwrite(output, [*inputs, *(mask or ()), model_path(model)])
    opened, source = open_model(model), ", ".join(map(str, inputs))
    if opened.kind == "text":
        explanations = explain_texts(opened, inputs, name, source)
    else:
        records = read_genomes(inputs, reference_text(opened), mask or (), min_depth)
        explanations = explain_genomes(opened, records, name, source, min_confidence)
    if output and ending(output) in (".html", ".htm"):
        from varclass.genome.reference import Reference
        from varclass.report.pages import write_explanations

        scheme = opened.document.get("scheme")
        write_explanations(output, explanations, Reference.from_json(scheme["reference"]) if scheme else None)
        return
    with open_output(output) as handle:
        for number, explanation in enumerate(explanations):
            handle.write((",\n" if number else "[\n") + json.dumps(explanation.to_dict(), ensure_ascii=False))
        handle.write("\n]\n")
