"""The files inside GISAID's tar packages and NCBI Datasets' zips. They are streamed, and never unpacked to disk."""

import io
import math
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

from xopen import xopen

from varclass.errors import VarclassError
from varclass.io.files import display_name, open_input, read_errors, unpacked_name

MAX_MEMBERS = 100_000
MAX_EXPANSION = 5_000  # real genomes in xz expand about 100 times
_ALWAYS_ALLOWED_BYTES = 100_000_000
_MAX_TAR_HEADER_BYTES = 100_000
_ARCHIVE = re.compile(r"\.(zip|tgz|txz|tbz2|tar(\.(gz|bz2|xz|zst))?)$", re.IGNORECASE)
_NOT_GENOMES = ("cds.fna", "rna.fna")  # NCBI Datasets packs these beside genomic.fna


def is_archive(path: Path) -> bool:
    return bool(_ARCHIVE.search(path.name))


def open_members(path: Path, suffixes: tuple[str, ...], kind: str) -> Iterator[tuple[str, IO[bytes]]]:
    """The name and contents of each member with one of the suffixes. A file that is no archive is its own member."""
    if not is_archive(path):
        with open_input(path) as handle:
            yield display_name(path), _Guarded.over(handle, display_name(path))
        return

    def is_wanted(name: str) -> bool:
        plain = unpacked_name(PurePosixPath(name)).name
        return plain.endswith(suffixes) and not plain.startswith(".") and plain not in _NOT_GENOMES

    found = False
    with open_input(path) as handle:
        # What the archive declares is refused before any is unpacked. Compressed members declare nothing.
        declared, unpacked = _Tally(path), _Tally(path)
        members = _zip_members if path.suffix.lower() == ".zip" else _tar_members
        for name, member in members(handle, is_wanted, declared):
            found, source = True, f"{path}:{name}"
            with xopen(_Guarded.over(member, source), "rb", threads=0) as contents:
                yield source, _Guarded.over(contents, source, unpacked)
    if not found:
        raise VarclassError(f"{path}: holds no {kind} file (one named {', '.join(suffixes)}); give one that does")


def open_zipped(archive: zipfile.ZipFile, member: zipfile.ZipInfo, source: str) -> IO[bytes]:
    try:
        return archive.open(member)
    except RuntimeError:
        raise VarclassError(
            f"{source}: {member.filename} has a password or an unusual compression; unpack the archive first"
        ) from None


class _Tally:
    """Refuses an archive once it has grown past its limits."""

    def __init__(self, path: Path) -> None:
        self.source, self._members = str(path), 0
        self._room = max(MAX_EXPANSION * path.stat().st_size, _ALWAYS_ALLOWED_BYTES) if path.is_file() else math.inf

    def add(self, size: int, members: int = 0) -> None:
        self._room, self._members = self._room - size, self._members + members
        if self._members > MAX_MEMBERS:
            raise VarclassError(f"{self.source}: holds over {MAX_MEMBERS:,} files; join them into fewer")
        if self._room < 0:
            raise VarclassError(
                f"{self.source}: unpacks to over {MAX_EXPANSION:,} times its size; if that is right, unpack it first"
            )


def _zip_members(handle: IO[bytes], is_wanted: Callable[[str], bool], tally: _Tally) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(handle) as archive:
        members = archive.infolist()
        tally.add(sum(member.file_size for member in members), len(members))
        for member in members:
            if is_wanted(member.filename) and not member.is_dir():
                with open_zipped(archive, member, tally.source) as contents:
                    yield member.filename, contents


def _tar_members(handle: IO[bytes], is_wanted: Callable[[str], bool], tally: _Tally) -> Iterator[tuple[str, IO[bytes]]]:
    with tarfile.open(fileobj=handle, mode="r|", bufsize=1 << 16, tarinfo=_TarHeader) as archive:
        for member in archive:
            tally.add(member.size, 1)
            if member.isfile() and is_wanted(member.name) and (contents := archive.extractfile(member)):
                yield member.name, contents
        # tarfile takes a cut between two members for the end. A whole archive goes on with a second empty block.
        if len(archive.fileobj.read(tarfile.BLOCKSIZE)) < tarfile.BLOCKSIZE:
            raise EOFError


class _TarHeader(tarfile.TarInfo):
    """tarfile reads a long name or an extended header into memory, whatever size it claims."""

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        if not self.isfile() and self.size > _MAX_TAR_HEADER_BYTES:
            raise tarfile.ReadError
        return super()._proc_member(archive)  # type: ignore[misc]


class _Guarded(io.RawIOBase):
    """Names the file in read errors. They arise in the caller, beyond the reach of a generator's own handlers."""

    def __init__(self, handle: IO[bytes], source: str, tally: _Tally | None) -> None:
        self._handle, self._source, self._tally = handle, source, tally

    @classmethod
    def over(cls, handle: IO[bytes], source: str, tally: _Tally | None = None) -> IO[bytes]:
        return io.BufferedReader(cls(handle, source, tally))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with read_errors(self._source):
            size: int = self._handle.readinto(buffer)  # type: ignore[attr-defined]
        if self._tally:
            self._tally.add(size)
        return size
