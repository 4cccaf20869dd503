from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from varclass.cli import options
from varclass.cli.train_and_save import train_and_save
from varclass.core.settings import GrowthSettings, TrainingSettings

if TYPE_CHECKING:
    from varclass.models.job import Job
    from varclass.models.model_file import ModelFile

Table = Annotated[Path, typer.Argument(help="A TSV, CSV or xlsx table with a header row.")]
TextColumn = Annotated[str | None, typer.Option(help="The column of texts. [default: sentence or text]")]


def train(
    table: Table,
    output: options.ModelOutput,
    text_column: TextColumn = None,
    label_column: Annotated[str | None, typer.Option(help="The column of labels. [default: label]")] = None,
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
) -> None:
    """Train a text classifier from scratch. Run it again to resume after a stop."""
    from varclass.dense.text import read_labelled_texts, train_text
    from varclass.models.store import model_path, open_model

    def run(job: "Job") -> "ModelFile":
        texts, labels = read_labelled_texts(table, text_column, label_column)
        return train_text(texts, labels, str(table), job, open_model(start) if start else None)

    rules = GrowthSettings(growth, heads, prune, grow_rank, grow_depth)
    settings = TrainingSettings(steps or 0, batch_size=batch_size or 0, seed=seed, device=device, growth=rules)
    inputs = {"table": table, "from": model_path(start) if start else None}
    train_and_save(run, settings, output, inputs, {"text_column": text_column, "label_column": label_column}, threads)


def predict(
    table: Table,
    model: Annotated[str, typer.Option(help="A model from `varclass text train`.")],
    output: options.Output = None,
    text_column: TextColumn = None,
    device: options.Device = "auto",
) -> None:
    """Label each text: one row a text, in input order."""
    from varclass.dense.text import TextClassifier, read_texts
    from varclass.io.files import open_output, refuse_overwrite
    from varclass.io.results import write_tsv
    from varclass.models.store import model_path, open_model

    refuse_overwrite(output, [table, model_path(model)])
    calls = TextClassifier(open_model(model), device).predict(read_texts(table, text_column))
    with open_output(output) as handle:
        write_tsv(handle, ("text", "label", "confidence"), ((text, label, round(p, 4)) for text, label, p in calls))
