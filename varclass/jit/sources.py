"""The source that a module's machine code depends on.

numba watches only a function's own file, but compiles in the functions and constants that it takes from others.
"""

import hashlib
import re
from functools import cache
from pathlib import Path

# Parsing would slow every start. An indented import is in a function or for type checkers, and gives a kernel nothing.
_IMPORT = re.compile(r"\n(?:from ([\w.]+) )?import (\([^)]*\)|.*)")
_NAME = re.compile(r"[\w.]+")


@cache
def source_digest(root: Path, module: str) -> str:
    """Of contents alone, so it survives a copy or a move. `root` is the folder that holds the module's package."""
    digests = (f"{name} {_read(root, name)[0]}" for name in sorted(dependencies(root, module)))
    return hashlib.sha256("\n".join(digests).encode()).hexdigest()


def dependencies(root: Path, module: str) -> set[str]:
    """The module, and all of its own package that it imports, however indirectly."""
    found, waiting = set(), {module}
    while waiting:
        found.add(name := waiting.pop())
        waiting |= _read(root, name)[1] - found
    return found


@cache
def source_file(root: Path, module: str) -> Path | None:
    stem = module.replace(".", "/")
    return next((path for ending in (".py", "/__init__.py") if (path := root / (stem + ending)).is_file()), None)


@cache
def _read(root: Path, module: str) -> tuple[str, set[str]]:
    """A module's digest, and the modules of its package that it imports."""
    path, package = source_file(root, module), module.partition(".")[0]
    source = path.read_bytes() if path else b""
    named = set()
    for origin, names in _IMPORT.findall("\n" + source.decode()):
        if not origin:
            named.update(_NAME.findall(names))
        elif origin.startswith(package):
            named.add(origin)
            if (file := source_file(root, origin)) and file.name == "__init__.py":  # its names may be modules
                named.update(f"{origin}.{name}" for name in _NAME.findall(names))
    imported = {name for name in named if name.partition(".")[0] == package and source_file(root, name)}
    return hashlib.sha256(source).hexdigest(), imported
