"""The files inside GISAID's tar packages and NCBI Datasets' zips. They are streamed, and never unpacked to disk."""

import io
import re
import tarfile
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any

from xopen import xopen

from varclass.errors import VarclassError
from varclass.io.files import display_name, open_input, read_errors

MAX_MEMBERS = 100_000
_ARCHIVE = re.compile(r"\.(zip|tgz|tar(\.(gz|bz2|xz|zst))?)$", re.IGNORECASE)
_COMPRESSION = re.compile(r"\.(gz|bz2|xz|zst)$")
_NOT_GENOMES = ("cds.fna", "rna.fna")  # NCBI Datasets packs these beside genomic.fna


def is_archive(path: Path) -> bool:
    return bool(_ARCHIVE.search(path.name))


def open_members(path: Path, suffixes: tuple[str, ...], kind: str) -> Iterator[tuple[str, IO[bytes]]]:
    """The name and contents of each member with one of the suffixes. A file that is no archive is its own member."""
    if not is_archive(path):
        with open_input(path) as handle:
            yield display_name(path), _Guarded.over(handle, display_name(path))
        return
    found = False
    with open_input(path) as handle:
        members = _zip_members(handle) if path.suffix.lower() == ".zip" else _tar_members(handle)
        for name, member in islice(members, MAX_MEMBERS):
            plain = _COMPRESSION.sub("", PurePosixPath(name).name.lower())
            if member and plain.endswith(suffixes) and not plain.startswith(".") and plain not in _NOT_GENOMES:
                found, source = True, f"{path}:{name}"
                with xopen(_Guarded.over(member, source), "rb", threads=0) as contents:
                    yield source, _Guarded.over(contents, source)
        if next(members, None):
            raise VarclassError(f"{path}: holds over {MAX_MEMBERS:,} files; join them into fewer")
    if not found:
        raise VarclassError(f"{path}: holds no {kind} file (one named {', '.join(suffixes)}); give one that does")


def _zip_members(handle: IO[bytes]) -> Iterator[tuple[str, IO[bytes] | None]]:
    with zipfile.ZipFile(handle) as archive:
        for member in archive.infolist():
            with archive.open(member) as contents:
                yield member.filename, contents


def _tar_members(handle: IO[bytes]) -> Iterator[tuple[str, IO[bytes] | None]]:
    with tarfile.open(fileobj=handle, mode="r|", bufsize=1 << 16) as archive:
        for member in archive:
            yield member.name, archive.extractfile(member) if member.isfile() else None
        # tarfile takes a cut between two members for the end. A whole archive goes on with a second empty block.
        if len(archive.fileobj.read(tarfile.BLOCKSIZE)) < tarfile.BLOCKSIZE:
            raise EOFError


class _Guarded(io.RawIOBase):
    """Names the file in read errors. They arise in the caller, beyond the reach of a generator's own handlers."""

    def __init__(self, handle: IO[bytes], source: str) -> None:
        self._handle, self._source = handle, source

    @classmethod
    def over(cls, handle: IO[bytes], source: str) -> IO[bytes]:
        return io.BufferedReader(cls(handle, source))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with read_errors(self._source):
            return self._handle.readinto(buffer)  # type: ignore[attr-defined]
