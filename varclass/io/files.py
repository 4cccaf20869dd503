"""Opening files: any compression on the way in, and all or nothing on the way out."""

import hashlib
import lzma
import os
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import IO, Any

from isal import isal_zlib
from xopen import xopen

from varclass.errors import VarclassError
from varclass.process.scratch import scratch_folder
from varclass.process.stopping import removed_if_stopped, uninterrupted

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError

STANDARD_STREAM = Path("-")
_COMPRESSIONS = {".gz": "gz", ".bz2": "bz2", ".xz": "xz", ".zst": "zst"}
_NOT_TEXT = (".xlsx", ".xls", ".pdf", ".zip", ".parquet")
MAX_WHOLE_BYTES = 250_000_000  # of a file that has to be held in memory, once unpacked


def display_name(path: Path) -> str:
    return "standard input" if path == STANDARD_STREAM else str(path)


@contextmanager
def read_errors(source: str) -> Iterator[None]:
    """Turn the failures of reading and decompressing into one line."""
    try:
        yield
    except (EOFError, tarfile.ReadError, zipfile.BadZipFile):
        raise VarclassError(f"{source}: the file is cut short or damaged; copy or download it again") from None
    except (OSError, lzma.LZMAError, zlib.error, ZstdError, isal_zlib.error) as error:  # type: ignore[misc]
        if isinstance(error, OSError) and error.strerror:
            raise VarclassError(f"{source}: {error.strerror}; check the path") from None
        raise VarclassError(f"{source}: the file is damaged ({error}); copy or download it again") from None


@contextmanager
def open_input(path: Path) -> Iterator[IO[bytes]]:
    """Open a plain, gz, bz2, xz or zst file, or standard input for `-`."""
    with (
        read_errors(display_name(path)),
        open(0 if path == STANDARD_STREAM else path, "rb", closefd=path != STANDARD_STREAM) as raw,
        xopen(raw, "rb", threads=0) as handle,
    ):
        yield handle


def read_whole(path: Path) -> bytes:
    with open_input(path) as handle:
        return read_bounded(handle, display_name(path), "check that it is the right file")


def read_bounded(handle: IO[bytes], source: str, remedy: str) -> bytes:
    contents = handle.read(MAX_WHOLE_BYTES + 1)
    check_whole_size(len(contents), source, remedy)
    return contents


def check_whole_size(size: int, source: str, remedy: str) -> None:
    if size > MAX_WHOLE_BYTES:
        raise VarclassError(f"{source}: is over {MAX_WHOLE_BYTES:,} bytes unpacked; {remedy}")


class _WriteError(VarclassError):
    """`output` is None for a scratch file, which the user never named."""

    def __init__(self, output: Path | str | None, problem: str) -> None:
        super().__init__(f"{output or 'output'}: can't be written: {problem}")
        self.output, self.problem = output, problem


def _reason(error: OSError) -> str:
    """The system's own words, as a library's may hold a temporary path."""
    return os.strerror(error.errno) if error.errno else str(error)


@contextmanager
def _write_errors(output: Path | str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has had enough, which is no fault
    except OSError as error:
        raise _WriteError(output, f"{_reason(error)}; free some space or write elsewhere") from None


@contextmanager
def _standing_in(partial: Path, output: Path) -> Iterator[None]:
    """Writers that were handed `partial` know no other name, so their failures are told here as the output's."""
    try:
        yield
    except _WriteError as error:
        if error.output is None or Path(error.output).is_relative_to(partial):
            raise _WriteError(output, error.problem) from None
        raise


def write_scratch(path: Path, contents: bytes) -> None:
    """Write a file in the system's temporary folder, which may be full when the output's disk is not."""
    try:
        path.write_bytes(contents)
    except OSError as error:
        problem = f"{_reason(error)} in the temporary folder; free some space there, or set TMPDIR"
        raise _WriteError(None, problem) from None


def _refuse_folder(path: Path) -> None:
    if path.is_dir():
        raise VarclassError(f"{path}: is a folder where a file should go; move it, or write elsewhere")


@contextmanager
def output_path(path: Path) -> Iterator[Path]:
    """A temporary path to write to, which becomes `path` only if the block succeeds."""
    _refuse_folder(path)
    if path.exists() and not path.is_file():
        with _write_errors(path):
            yield path  # a device or a pipe can't be replaced
        return
    target = path.resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    with removed_if_stopped(partial):
        try:
            with _write_errors(path), _standing_in(partial, path):
                target.parent.mkdir(parents=True, exist_ok=True)
                partial.touch()
                yield partial
                partial.replace(target)
        finally:
            with suppress(OSError):  # it may never have been made
                partial.unlink()


@contextmanager
def open_output(path: Path | None) -> Iterator[IO[Any]]:
    """UTF-8 text to a file that appears whole or not at all, or to standard output for None or `-`.

    An ending such as `.gz` compresses it.
    """
    if path is None or path == STANDARD_STREAM:
        with _write_errors("standard output"):
            yield sys.stdout
            sys.stdout.flush()
        return
    if ending(path) in _NOT_TEXT:
        raise VarclassError(f"{path}: this output is text, not {ending(path)}; give it another ending, such as .tsv")
    packing: Any = _COMPRESSIONS.get(path.suffix.lower())
    with (
        output_path(path) as partial,
        xopen(partial, "wt", format=packing, threads=0, encoding="utf-8", newline="") as handle,
    ):
        yield handle


def unpacked_name(path: PurePath) -> PurePath:
    """In lower case, and without a compression's ending."""
    return PurePath((path.stem if path.suffix.lower() in _COMPRESSIONS else path.name).lower())


def ending(path: PurePath) -> str:
    return unpacked_name(path).suffix


def refuse_overwrite(output: Path | None, inputs: Iterable[Path | None]) -> None:
    files = (Path("/dev/stdin") if one == STANDARD_STREAM else one for one in inputs)
    if output and output.is_file() and any(one and one.exists() and output.samefile(one) for one in files):
        raise VarclassError(f"{output}: is both an input and the output; write to another path")


def checksum(path: Path) -> str:
    """The SHA-256 of a file or, for a folder, of its files' checksums in name order."""
    if path.is_dir():
        parts = [checksum(child) for child in sorted(path.iterdir()) if child.is_file()]
        return hashlib.sha256("".join(parts).encode()).hexdigest()
    with path.open("rb") as handle:
        return hashlib.file_digest(handle, "sha256").hexdigest()


@contextmanager
def output_folder(path: Path, inputs: Sequence[Path] = ()) -> Iterator[Path]:
    """A temporary folder whose files move into `path` only if the block succeeds. Other files there are left alone."""
    if path.exists() and not path.is_dir():
        raise VarclassError(f"{path}: is a file; give the name of a folder to write")
    target = path.resolve()
    with _write_errors(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(target if target.exists() else target.parent, f".{target.name}.", ".partial") as partial:
            with _standing_in(Path(partial), path):
                yield Path(partial)
            with uninterrupted():
                target.mkdir(exist_ok=True)
                for file in Path(partial).iterdir():
                    _refuse_folder(path / file.name)
                    refuse_overwrite(target / file.name, inputs)
                for file in Path(partial).iterdir():
                    file.replace(target / file.name)
