"""How hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba.extending
import numpy as np

from varclass.jit.cache import cache_for

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts for compiled code, where both are plain integers. An unsigned index skips the check for counting from the end,
# which lets a loop vectorise; a wide argument spares the callee a second compilation for narrow or literal ones.
unsigned = cast(Callable[[Any], int], np.uint64)
wide = cast(Callable[[Any], int], np.int64)

# A function that emits machine code itself. It is defined on types, after a typing context, and called on values.
intrinsic = cast(Callable[[Callable[..., Any]], Callable[..., Any]], numba.extending.intrinsic)
Lowering: TypeAlias = tuple[Any, Callable[..., Any]]  # what one returns: a signature, and what emits its code


def compiled(function: Function) -> Function:
    """Compile on first use, keep the machine code on disk, and release the GIL so that threads run side by side."""
    kernel: Any = numba.njit(nogil=True, error_model="numpy")(function)
    kernel._cache = cache_for(function)
    return cast(Function, kernel)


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
