"""Where machine code is kept. Every folder is read, and the first that can be written takes what is new."""

import os
import stat
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from varclass.process.scratch import system_temp_folder
from varclass.process.stopping import uninterrupted

ENDING = ".kernel"
_MOST_BYTES = 250_000_000  # of one folder: room for many kinds of CPU, or versions of the source
_CHECKSUM_BYTES = 4


@dataclass(frozen=True)
class Folder:
    """Entries are pickles, which can run anything. `guarded` is for a place where another user could put one."""

    path: Path
    guarded: bool

    def read(self, name: str) -> bytes | None:
        """None for an entry that is missing, damaged or not to be trusted."""
        try:
            if not self.is_trusted():
                return None
            with (self.path / (name + ENDING)).open("rb") as handle:
                if self.guarded and not _is_safe_from_others(os.fstat(handle.fileno())):
                    return None
                checksum, contents = handle.read(_CHECKSUM_BYTES), handle.read()
        except OSError:
            return None
        return contents if contents and checksum == _checksum(contents) else None

    def write(self, name: str, contents: bytes) -> bool:
        """Whether the entry was written. It appears whole or not at all."""
        partial = self.path / f".{os.urandom(8).hex()}{ENDING}"
        with uninterrupted():
            try:
                if not self.prepare():
                    return False
                partial.touch(0o644, exist_ok=False)
                partial.write_bytes(_checksum(contents) + contents)
                partial.replace(self.path / (name + ENDING))
            except OSError:
                with suppress(OSError):
                    partial.unlink()
                return False
        _trim(self.path)
        return True

    def prepare(self) -> bool:
        """Make the folder if need be, and say whether it can take entries."""
        try:
            self.path.mkdir(0o755 if self.guarded else 0o777, parents=True, exist_ok=True)
            return self.is_trusted() and os.access(self.path, os.W_OK)
        except OSError:
            return False

    def is_trusted(self) -> bool:
        if not self.guarded:
            return True
        try:
            status = self.path.lstat()
        except OSError:
            return False
        return stat.S_ISDIR(status.st_mode) and _is_safe_from_others(status)


def cache_folders(package: Path, to_write: bool = False) -> Iterator[Folder]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Folder(Path(chosen) / "varclass", guarded=False)
    yield Folder(package / "__pycache__" / "compiled", guarded=False)  # who can write here can change the source
    with suppress(OSError, RuntimeError):  # a user may have no home
        if (home := user_cache_path("varclass")).is_absolute():
            yield Folder(home / "compiled", guarded=True)
    with suppress(OSError):
        yield from _temp_folders(to_write)


def _temp_folders(to_write: bool) -> list[Folder]:
    """The name ends at random, so that nobody can take it first."""
    temp, prefix = system_temp_folder(), f"varclass-compiled-{os.getuid()}-"
    found = [folder for path in sorted(temp.glob(prefix + "*")) if (folder := Folder(path, guarded=True)).is_trusted()]
    if to_write and not any(folder.prepare() for folder in found):
        return [Folder(Path(tempfile.mkdtemp(prefix=prefix, dir=temp)), guarded=True)]
    return found


def _is_safe_from_others(status: os.stat_result) -> bool:
    return status.st_uid in (os.getuid(), 0) and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _checksum(contents: bytes) -> bytes:
    return zlib.crc32(contents).to_bytes(_CHECKSUM_BYTES)


@cache  # once a process is enough
def _trim(folder: Path) -> None:
    """Drop the entries unused for longest, beyond the folder's limit."""
    with suppress(OSError):  # another process may be doing the same
        entries = {path: path.stat() for path in folder.glob("*" + ENDING)}
        size = 0
        for path in sorted(entries, key=lambda path: -max(entries[path].st_atime, entries[path].st_mtime)):
            size += entries[path].st_size
            if size > _MOST_BYTES:
                path.unlink()
