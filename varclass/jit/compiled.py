"""How hot loops are compiled."""

import hashlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba.extending
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts for compiled code, where both are plain integers. An unsigned index skips the check for counting from the end,
# which lets a loop vectorise; a wide argument spares the callee a second compilation for narrow or literal ones.
unsigned = cast(Callable[[Any], int], np.uint64)
wide = cast(Callable[[Any], int], np.int64)

# A function that emits machine code itself. It is defined on types, after a typing context, and called on values.
intrinsic = cast(Callable[[Callable[..., Any]], Callable[..., Any]], numba.extending.intrinsic)
Lowering: TypeAlias = tuple[Any, Callable[..., Any]]  # what one returns: a signature, and what emits its code


def _cache_folder() -> str:
    """A folder for this exact source.

    numba notices a change only in a function's own file, but its machine code also holds what it calls from others.
    """
    package = Path(__file__).parents[1]
    sources = (path.read_bytes() for path in sorted(package.rglob("*.py")))
    digest = hashlib.sha256(
        b"".join(source for source in sources if b"@compiled" in source or b"@intrinsic" in source)
    ).hexdigest()
    return str(Path(os.environ.get("NUMBA_CACHE_DIR") or package / "__pycache__") / f"compiled-{digest[:12]}")


_CACHE_FOLDER = _cache_folder()
_IS_FIRST_RUN = os.access(Path(_CACHE_FOLDER).parent, os.W_OK) and not Path(_CACHE_FOLDER).exists()
if _IS_FIRST_RUN and sys.stderr and sys.stderr.isatty():
    print("varclass: compiling its fast loops, which takes about a minute, once", file=sys.stderr)


def compiled(function: Function) -> Function:
    """Compile on first use, keep the machine code on disk, and release the GIL so that threads run side by side."""
    settings = vars(numba.config)
    usual, settings["CACHE_DIR"] = settings["CACHE_DIR"], _CACHE_FOLDER
    try:
        return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))
    except RuntimeError:  # neither the install nor the home folder can be written
        return cast(Function, numba.njit(nogil=True, error_model="numpy")(function))
    finally:
        settings["CACHE_DIR"] = usual


@compiled
def with_room(array: np.ndarray, needed: int) -> np.ndarray:
    """The array itself or, if it has fewer than `needed` rows, a longer copy."""
    if needed <= len(array):
        return array
    longer = np.empty((max(needed, 2 * len(array)), *array.shape[1:]), array.dtype)
    source, target = array.reshape(-1), longer.reshape(-1)
    for index in range(len(source)):
        target[index] = source[index]
    return longer
