"""How hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts for compiled code, where both are plain integers. An unsigned index skips the check for counting from the end,
# which lets a loop vectorise; a wide argument spares the callee a second compilation for narrow or literal ones.
unsigned = cast(Callable[[Any], int], np.uint64)
wide = cast(Callable[[Any], int], np.int64)


def compiled(function: Function) -> Function:
    """Compile on first use, keep the machine code on disk, and release the GIL so that threads run side by side."""
    try:
        return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))
    except RuntimeError:  # neither the install nor the home folder can be written
        return cast(Function, numba.njit(nogil=True, error_model="numpy")(function))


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
