"""The commands, and the options that come before any of them."""

from typing import Annotated

import typer

from varclass import __version__
from varclass.cli import (
    compare,
    evaluate,
    explain,
    gather,
    info,
    ingest,
    lineage,
    predict,
    report,
    simulate,
    split,
    text,
    tokenize,
    train,
    update,
    warm_up,
)

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    *(predict.predict, report.report, explain.explain, compare.compare, lineage.lineage, info.info, update.update),
    *(update.fetch, ingest.ingest, split.split, tokenize.tokenize, train.train, evaluate.evaluate, gather.gather),
    *(simulate.simulate, warm_up.warm_up),
):
    app.command()(command)
_text = typer.Typer(help="Classify text with the same core.", no_args_is_help=True, rich_markup_mode=None)
_text.command()(text.train)
_text.command()(text.predict)
app.add_typer(_text, name="text")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"varclass {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Viral lineage calls with calibrated confidence."""
