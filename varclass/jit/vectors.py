"""Sixteen floats as one value, for `@compiled` loops that must keep running sums in the processor's registers.

numba vectorises only an innermost loop over arrays, which stores and reloads every sum. Vectors take `+ - * /` and
`abs`, and wherever one is expected a number stands for sixteen copies of itself. Each lane is computed on its own.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from varclass.jit.compiled import Lowering, intrinsic

LANES = 16
Vector: TypeAlias = Any

_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
_ALIGNMENT = 4


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _repeated(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    first = builder.insert_element(ir.VectorType(number.type, LANES)(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [one.type for one in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _on_vectors(emit: Callable[..., ir.Value], *operands: types.Type) -> Lowering:
    def generate(context: Any, builder: ir.IRBuilder, _: Any, values: list[ir.Value]) -> ir.Value:
        vectors = [
            value if kind == _VECTOR else _repeated(builder, context.cast(builder, value, kind, types.float32))
            for value, kind in zip(values, operands, strict=True)
        ]
        return emit(builder, *vectors)

    return _VECTOR(*operands), generate


@intrinsic
def spread(_: Any, number: Any) -> Lowering:
    return _on_vectors(lambda _, vector: vector, number)


@intrinsic
def where_above(_: Any, value: Any, limit: Any, then: Any, otherwise: Any) -> Lowering:
    return _on_vectors(
        lambda builder, a, b, *choices: builder.select(builder.fcmp_ordered(">", a, b), *choices),
        *(value, limit, then, otherwise),
    )


@intrinsic
def maximum(_: Any, one: Any, other: Any) -> Lowering:
    return _on_vectors(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b), one, other)


@intrinsic
def square_root(_: Any, value: Any) -> Lowering:
    return _on_vectors(lambda builder, a: _call(builder, f"llvm.sqrt.v{LANES}f32", _FLOATS, a), value)


@intrinsic
def _absolute(_: Any, value: Any) -> Lowering:
    return _on_vectors(lambda builder, a: _call(builder, f"llvm.fabs.v{LANES}f32", _FLOATS, a), value)


@overload(abs)
def _overload_abs(value: Any) -> Callable[..., Vector] | None:
    def absolute(value: Any) -> Vector:
        return _absolute(value)

    return absolute if value == _VECTOR else None


def _define_operator(instruction: str, *operators: Callable[..., Any]) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Lowering:
        # "contract" lets a product and a sum become one instruction.
        return _on_vectors(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]), left, right)

    def choose(left: Any, right: Any) -> Callable[..., Vector] | None:
        def applied(left: Any, right: Any) -> Vector:
            return apply(left, right)

        # Only a count in each process would tell the four apart, and kernels from several processes are linked.
        applied.__qualname__ = instruction
        return applied if _VECTOR in (left, right) else None

    for one in operators:
        overload(one)(choose)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
_define_operator("fdiv", operator.truediv)


def _locate(context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> tuple[ir.Value, ...]:
    """The address of matrix[row, column], whether a whole vector fits from there, and which of its lanes do."""
    kind = signature.args[0]
    matrix = context.make_array(kind)(context, builder, values[0])
    at = [context.cast(builder, values[index], signature.args[index], types.intp) for index in (1, 2)]
    item = cgutils.get_item_pointer(context, builder, kind, matrix, at, boundscheck=context.enable_boundscheck)
    room = builder.trunc(builder.sub(builder.extract_value(matrix.shape, 1), at[1]), ir.IntType(32))
    inside = builder.icmp_signed("<", _INTEGERS(list(range(LANES))), _repeated(builder, room))
    return builder.bitcast(item, _FLOATS.as_pointer()), builder.icmp_signed(">=", room, room.type(LANES)), inside


def _is_matrix(kind: Any) -> bool:
    return isinstance(kind, types.Array) and (kind.dtype, kind.ndim, kind.layout) == (types.float32, 2, "C")


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Lowering | None:
    """matrix[row, column : column + LANES], with zeros past the end of the row."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> ir.Value:
        address, fits, inside = _locate(context, builder, signature, values)
        vector = cgutils.alloca_once(builder, _FLOATS)
        with builder.if_else(fits, likely=True) as (whole, part):
            with whole:
                builder.store(builder.load(address, align=_ALIGNMENT), vector)
            with part:
                arguments = address, ir.IntType(32)(_ALIGNMENT), inside, _FLOATS(None)
                builder.store(_call(builder, f"llvm.masked.load.v{LANES}f32.p0", _FLOATS, *arguments), vector)
        return builder.load(vector)

    return (_VECTOR(matrix, row, column), generate) if _is_matrix(matrix) else None


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Lowering | None:
    """Set matrix[row, column : column + LANES], as far as the row goes."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> ir.Value:
        address, fits, inside = _locate(context, builder, signature, values)
        with builder.if_else(fits, likely=True) as (whole, part):
            with whole:
                builder.store(values[3], address, align=_ALIGNMENT)
            with part:
                arguments = values[3], address, ir.IntType(32)(_ALIGNMENT), inside
                _call(builder, f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), *arguments)
        return context.get_dummy_value()

    return (types.none(matrix, row, column, _VECTOR), generate) if _is_matrix(matrix) else None
