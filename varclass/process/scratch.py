"""Temporary folders that go at the end of a block, and also when a signal ends the process."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from varclass.process.stopping import removed_if_stopped, uninterrupted


@cache
def system_temp_folder() -> Path:
    """The one that outlives this process."""
    with uninterrupted():  # it is found by writing a file
        return Path(tempfile.gettempdir())


@contextmanager
def scratch_folder(parent: Path, prefix: str, suffix: str = "") -> Iterator[Path]:
    folder = parent / f"{prefix}{os.urandom(6).hex()}{suffix}"
    with removed_if_stopped(folder):
        folder.mkdir(0o700)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def own_temp_folder() -> Iterator[None]:
    """Gather all that `tempfile` makes, for varclass or for a library, in one scratch folder."""
    with ExitStack() as stack:
        with suppress(OSError):  # most commands need no temporary file
            folder = stack.enter_context(scratch_folder(system_temp_folder(), "varclass-scratch-"))
            stack.callback(setattr, tempfile, "tempdir", tempfile.tempdir)
            tempfile.tempdir = str(folder)
        yield
