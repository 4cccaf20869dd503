"""The command line. Each command is a thin module that imports its heavy parts only when it runs."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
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
)
from varclass.errors import VarclassError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    *(predict.predict, report.report, explain.explain, compare.compare, lineage.lineage, info.info, update.update),
    *(update.fetch, ingest.ingest, split.split, tokenize.tokenize, train.train, evaluate.evaluate, gather.gather),
    simulate.simulate,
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


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Returns 0, 1 for bad input, 2 for bad usage, or 130 when interrupted."""
    try:
        app(args=arguments, prog_name="varclass")
    except SystemExit as stop:
        return int(stop.code or 0)
    except VarclassError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename or 'output'}: {error.strerror or error}")
    return 0


def _fail(message: str) -> int:
    print("varclass: error:", " ".join(message.splitlines()), file=sys.stderr)
    return 1


def run() -> None:
    # A scheduler's SIGTERM then clears partial files, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
    gc.set_threshold(500_000)  # imports make many objects and little garbage
    status = main()
    if status:
        # Python would try once more to flush to a closed pipe or a full disk, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # spares the exit a search through all those objects
    sys.exit(status)
