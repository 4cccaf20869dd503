"""The command line. Each command is a thin module that imports its heavy parts only when it runs.

Even typer is imported late, so that signals are handled from as early as can be.
"""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from varclass.errors import VarclassError
from varclass.process.stopping import ignore_signals, stop_on_signals


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Returns 0, 1 for bad input or too little memory, 2 for bad usage, or 130 when interrupted."""
    from varclass.cli.app import app
    from varclass.process.memory import memory_complaint

    try:
        app(args=arguments, prog_name="varclass")
    except SystemExit as stop:
        return int(stop.code or 0)
    except Exception as error:
        if complaint := memory_complaint(error):
            return _fail(complaint)
        if isinstance(error, VarclassError):
            return _fail(str(error))
        if isinstance(error, OSError):
            return _fail(f"{error.filename or 'output'}: {error.strerror or error}")
        raise
    return 0


def _fail(message: str) -> int:
    print("varclass: error:", " ".join(message.splitlines()), file=sys.stderr)
    return 1


def run() -> None:
    stop_on_signals()
    gc.set_threshold(500_000)  # imports make many objects and little garbage
    from varclass.process.scratch import own_temp_folder

    sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
    until_exit = ExitStack()
    atexit.register(until_exit.close)  # runs last, after libraries have removed their own temporary files
    until_exit.enter_context(own_temp_folder())
    status = main()
    if status:
        # Python would try once more to flush to a closed pipe or a full disk, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    with suppress(OSError):
        sys.stdout.flush()  # it may wait on a pipe, so do it while a signal still works
    ignore_signals()
    gc.freeze()  # spares the exit a search through all those objects
    sys.exit(status)
