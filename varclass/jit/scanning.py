"""Looking at 32 bases in one step, from `@compiled` loops. numba can't vectorise a loop that may stop early."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from varclass.jit.compiled import Lowering, intrinsic

STRIDE = 32
_BYTES = ir.VectorType(ir.IntType(8), STRIDE)
_CASE_BIT = ord("a") - ord("A")


@intrinsic
def common_prefix(_: Any, one: Any, at: Any, other: Any, other_at: Any) -> Lowering:
    """How many of the next STRIDE bytes agree before the first difference."""

    def emit(builder: ir.IRBuilder, first: ir.Value, second: ir.Value) -> ir.Value:
        return builder.icmp_unsigned("!=", builder.load(first, align=1), builder.load(second, align=1))

    return _scan(one, other, emit)


def letter_translator(codes: Mapping[str, int]) -> Callable[[np.ndarray, int, np.ndarray, int], int]:
    """A function that writes the codes of the next STRIDE letters, of either case, up to the first that has none.

    It returns how many it translated, and leaves rubbish in the rest of the stride.
    """

    def emit(builder: ir.IRBuilder, source: ir.Value, target: ir.Value) -> ir.Value:
        capitals, translated = builder.and_(builder.load(source, align=1), _BYTES(~_CASE_BIT)), _BYTES(0)
        for letter, code in codes.items():
            is_letter = builder.icmp_unsigned("==", capitals, _BYTES(ord(letter)))
            translated = builder.select(is_letter, _BYTES(code), translated)
        builder.store(translated, target, align=1)
        return builder.icmp_unsigned("==", translated, _BYTES(0))

    @intrinsic
    def translate(_: Any, text: Any, at: Any, target: Any, target_at: Any) -> Lowering:
        return _scan(text, target, emit)

    return translate


def _scan(one: Any, other: Any, emit: Callable[..., ir.Value]) -> Lowering:
    """Count the bytes before the first that `emit` marks. Both arrays must hold a whole stride from their indices."""
    if any((kind.dtype, kind.ndim, kind.layout) != (types.uint8, 1, "C") for kind in (one, other)):
        raise TypeError("only contiguous bytes can be scanned")

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> ir.Value:
        strides = []
        for kind, array, index in ((one, *values[:2]), (other, *values[2:])):
            struct = context.make_array(kind)(context, builder, array)
            # The last address serves only NUMBA_BOUNDSCHECK.
            first, _ = (
                cgutils.get_item_pointer(context, builder, kind, struct, [at], boundscheck=context.enable_boundscheck)
                for at in (index, builder.add(index, index.type(STRIDE - 1)))
            )
            strides.append(builder.bitcast(first, _BYTES.as_pointer()))
        marks = builder.bitcast(emit(builder, *strides), ir.IntType(STRIDE))
        return builder.zext(builder.cttz(marks, cgutils.false_bit), ir.IntType(64))

    return types.int64(one, types.int64, other, types.int64), generate
