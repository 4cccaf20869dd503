import tempfile
from pathlib import Path
from typing import Annotated

import typer

from varclass.cli import options
from varclass.cli.progress import tell
from varclass.cli.train_and_save import train_and_save
from varclass.core.settings import TrainingSettings
from varclass.defaults import PANGO_SOURCES

_SERVER = "https://data.clades.nextstrain.org/v3"
Server = Annotated[str, typer.Option(envvar="VARCLASS_SERVER", help="The server of Nextclade datasets.")]

_ADDRESS = "The address of {}, or '' to go without. [default: its publisher's, or beside --aliases-url]"
Aliases = Annotated[str | None, typer.Option(envvar="VARCLASS_ALIASES_URL", help="A mirror of Pango's alias_key.json.")]
Notes = Annotated[str | None, typer.Option(envvar="VARCLASS_NOTES_URL", help=_ADDRESS.format("Pango's lineage notes"))]
Barcodes = Annotated[str | None, typer.Option(envvar="VARCLASS_BARCODES_URL", help=_ADDRESS.format("the barcodes"))]
Clades = Annotated[str | None, typer.Option(envvar="VARCLASS_CLADES_URL", help=_ADDRESS.format("Nextstrain's clades"))]
Dates = Annotated[str | None, typer.Option(envvar="VARCLASS_DESIGNATIONS_URL", help=_ADDRESS.format("Pango's dates"))]


def update(
    dataset: Annotated[str, typer.Argument(help="A Nextclade dataset's path or shortcut.")] = "sars-cov-2",
    name: Annotated[str | None, typer.Option(help="What `--model` will call it. [default: DATASET]")] = None,
    start: Annotated[str | None, typer.Option("--from", help="[default: the current model of that name]")] = None,
    label: Annotated[str | None, typer.Option(help="The tree attribute that holds the lineage.")] = None,
    server: Server = _SERVER,
    aliases_url: Aliases = None,
    notes_url: Notes = None,
    barcodes_url: Barcodes = None,
    clades_url: Clades = None,
    designations_url: Dates = None,
    steps: options.Steps = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    device: options.Device = "auto",
) -> None:
    """Download the current definitions, carry on training from the current model, and keep the result by name."""
    from varclass.data.download import download_dataset
    from varclass.data.pango_sources import download_sources
    from varclass.data.references import reference_of_dataset
    from varclass.io.nextclade import read_dataset
    from varclass.lineage.model import scheme_of
    from varclass.lineage.scheme.building import SchemeFiles
    from varclass.lineage.train.inputs import TrainingInputs, train_from_inputs
    from varclass.models.store import BUNDLED_MODEL, model_path, open_model, stored_path

    name = name or dataset
    previous = open_model(start or name) if start or model_path(name).is_file() else None
    with tempfile.TemporaryDirectory() as folder:
        archive = download_dataset(dataset, server, Path(folder))
        if previous is None:
            # SARS-CoV-2's dataset has several names, and under any of them the bundled model is the one to build on.
            bundled, reference = open_model(BUNDLED_MODEL), reference_of_dataset(read_dataset(archive))
            previous = bundled if scheme_of(bundled).reference.has_sequence_of(reference) else None
        is_pango = previous is not None and scheme_of(previous).hierarchy.pango is not None
        urls = {"aliases": aliases_url, "notes": notes_url, "barcodes": barcodes_url, "clades": clades_url}
        more = download_sources(urls | {"designations": designations_url}, Path(folder), tell) if is_pango else {}
        if barcodes_url and not is_pango:
            more = download_sources(dict.fromkeys(PANGO_SOURCES, "") | {"barcodes": barcodes_url}, Path(folder), tell)
        given = TrainingInputs(SchemeFiles(archive, **more), label=label, start=previous)
        train_and_save(
            lambda job: train_from_inputs(given, job),
            TrainingSettings(steps or 0, seed=seed, device=device),
            stored_path(name),
            {"dataset": archive, **more},
            {"dataset": dataset, "label": label, "from": previous.id if previous else None},
            threads,
        )
    tell(f"Use it with: varclass predict --model {name} INPUT")


def fetch(
    dataset: Annotated[str, typer.Argument(help="A Nextclade dataset's path or shortcut.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The zip to write.")],
    server: Server = _SERVER,
) -> None:
    """Download the current release of a Nextclade dataset, to train on."""
    from varclass.data.download import download_dataset
    from varclass.io.files import output_path
    from varclass.io.nextclade import read_dataset

    with tempfile.TemporaryDirectory() as folder, output_path(output) as partial:
        archive = download_dataset(dataset, server, Path(folder))
        read_dataset(archive)
        partial.write_bytes(archive.read_bytes())
