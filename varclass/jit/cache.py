"""A kernel's machine code on disk, in place of numba's own cache, which reads only a folder that it can write.

An entry is one file, named for everything that shaped it. So it is never stale, and needs no index and no lock.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, serialize, sigutils

from varclass.errors import VarclassError
from varclass.jit.folders import Folder, cache_folders
from varclass.jit.sources import source_digest, source_file

_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT")
_only_folder: Folder | None = None
_unsaved: list[str] = []


class KernelCache(caching.NullCache):
    def __init__(self, function: Callable[..., Any], root: Path) -> None:
        module = function.__module__
        self._name = f"{module}.{function.__name__}"
        self._package = root / module.partition(".")[0]
        # Taken now, since the files may be edited before the first call.
        self._source = source_digest(root, module), function.__code__.co_firstlineno

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        name = self._entry_name(signature, context.codegen())
        for folder in self._folders(to_write=False):
            if contents := folder.read(name):
                return compiler.CompileResult._rebuild(context, *pickle.loads(contents))
        _announce_compiling()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that hold only in this process
            return
        name, contents = self._entry_name(signature, result.codegen), serialize.dumps(result._reduce())
        for folder in self._folders(to_write=True):
            if folder.write(name, contents):
                return
        _unsaved.append(name)

    def _folders(self, to_write: bool) -> Iterable[Folder]:
        return [_only_folder] if _only_folder else cache_folders(self._package, to_write)

    def _entry_name(self, signature: Any, codegen: Any) -> str:
        arguments = [_describe(kind) for kind in sigutils.normalize_signature(signature)[0]]
        tools = sys.implementation.cache_tag, sys.abiflags, numba.__version__, llvmlite.__version__, np.__version__
        settings = [getattr(numba.config, name, None) for name in _SETTINGS]
        processor = codegen.magic_tuple()
        key = repr((self._source, arguments, tools, settings, processor))
        return f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}"


def cache_for(function: Callable[..., Any]) -> caching.NullCache:
    """A closure's values, or a function without a source file, can't be part of a key, so those aren't kept."""
    file, module = Path(function.__code__.co_filename), function.__module__
    root = next((folder for folder in file.parents[module.count(".") :] if source_file(folder, module) == file), None)
    return KernelCache(function, root) if root and not function.__closure__ else caching.NullCache()


@contextmanager
def filling(folder: Folder) -> Iterator[None]:
    """Use this folder alone, whatever the others hold, and fail if it couldn't take an entry."""
    global _only_folder
    _only_folder = folder
    _unsaved.clear()
    try:
        yield
    finally:
        _only_folder = None
    if _unsaved:
        raise VarclassError(f"{folder.path}: can't be written; free some space, or set NUMBA_CACHE_DIR")


def _describe(kind: Any) -> Any:
    """A type's name leaves out a named tuple's fields, which a kernel reads by position."""
    return str(kind), getattr(kind, "fields", None), [_describe(part) for part in getattr(kind, "types", ())]


@cache
def _announce_compiling() -> None:
    if sys.stderr and sys.stderr.isatty():
        print("varclass: compiling its fast loops, which takes up to a minute, once", file=sys.stderr)
