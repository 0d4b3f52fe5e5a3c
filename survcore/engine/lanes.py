"""A numba type for WIDTH floats that live in vector registers, one lane for each feature.

Kernels use it like a float, so they read as the code for one fit and run WIDTH fits at once.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable, typeof_impl
from numpy.typing import NDArray

WIDTH = 8
_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_FLAGS = ir.VectorType(ir.IntType(1), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_INT32 = ir.IntType(32)
_BYTES = 8 * WIDTH
_ELEMENT = np.dtype(f"V{_BYTES}")
_instruction: Any = intrinsic  # numba's own annotation counts the typing context as an argument
_SCALARS = (types.Number, types.Boolean)

Lanes = Any  # WIDTH floats, inside a kernel
Mask = Any  # WIDTH booleans, inside a kernel


class _LanesType(types.Type):
    pass


class _MaskType(types.Type):
    pass


_lanes = _LanesType("lanes")
_mask = _MaskType("mask")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))
register_model(_MaskType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLAGS))


class LaneArray(np.ndarray):
    """An array whose elements kernels see as lanes."""

    @property
    def floats(self) -> NDArray[np.float64]:
        """The same memory, with the lanes as a last axis."""
        return self.view(np.ndarray).view(np.float64).reshape(*self.shape, WIDTH)


typeof_impl.register(LaneArray)(lambda array, _: types.Array(_lanes, array.ndim, "C"))


def lane_array(*shape: int) -> Any:
    """Zeros, aligned for vector loads."""
    memory = np.zeros((math.prod(shape) + 1) * _BYTES, np.uint8)
    return LaneArray(shape, _ELEMENT, memory, -memory.ctypes.data % _BYTES)


def _vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind in (_lanes, _mask):
        return value
    scalar = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(ir.Constant(_FLOATS, None), scalar, _INT32(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_INT32, WIDTH), None))


def _binary(operations: list[Any], operands: Any, result: Any, emit: Callable[..., Any]) -> None:
    def typer(left: Any, right: Any) -> Any:
        fits = operands in (left, right) and all(k == operands or isinstance(k, _SCALARS) for k in (left, right))
        return result if fits else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(_vector(context, builder, v, k) for v, k in zip(values, signature.args, strict=True)))

    kind = type(operands)
    for operation in operations:
        type_callable(operation)(lambda _: typer)
        for pair in [(kind, kind), *((kind, other) for other in _SCALARS), *((other, kind) for other in _SCALARS)]:
            lower_builtin(operation, *pair)(lower)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


def _choice(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


def larger(a: Lanes, b: Lanes) -> Lanes:
    """The larger value in each lane, and `b` where either is NaN."""


def smaller(a: Lanes, b: Lanes) -> Lanes:
    """The smaller value in each lane, and `b` where either is NaN."""


_binary([operator.add, operator.iadd], _lanes, _lanes, _arithmetic("fadd"))
_binary([operator.sub, operator.isub], _lanes, _lanes, _arithmetic("fsub"))
_binary([operator.mul, operator.imul], _lanes, _lanes, _arithmetic("fmul"))
_binary([operator.truediv, operator.itruediv], _lanes, _lanes, _arithmetic("fdiv"))
_binary([operator.lt], _lanes, _mask, _comparison("<"))
_binary([operator.le], _lanes, _mask, _comparison("<="))
_binary([operator.gt], _lanes, _mask, _comparison(">"))
_binary([operator.ge], _lanes, _mask, _comparison(">="))
_binary([operator.eq], _lanes, _mask, _comparison("=="))
_binary([larger], _lanes, _lanes, _choice(">"))
_binary([smaller], _lanes, _lanes, _choice("<"))
_binary([operator.and_, operator.iand], _mask, _mask, lambda builder, a, b: builder.and_(a, b))
_binary([operator.or_, operator.ior], _mask, _mask, lambda builder, a, b: builder.or_(a, b))


def _unary(operation: Any, operand: Any, result: Any, emit: Callable[..., Any]) -> None:
    type_callable(operation)(lambda _: lambda value: result if value == operand else None)
    lower_builtin(operation, type(operand))(lambda _, builder, __, values: emit(builder, values[0]))


def _llvm(name: str) -> Callable[..., Any]:
    def call(builder: Any, value: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64"), [value])

    return call


def _any(builder: Any, mask: Any) -> Any:
    return builder.icmp_unsigned("!=", builder.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))


def sqrt(value: Lanes) -> Lanes:
    """The square root of each lane."""


def any_lane(mask: Mask) -> Any:
    """Whether the mask holds in some lane."""


_unary(operator.neg, _lanes, _lanes, lambda builder, value: builder.fneg(value))
_unary(operator.invert, _mask, _mask, lambda builder, mask: builder.not_(mask))
_unary(abs, _lanes, _lanes, _llvm("fabs"))
_unary(sqrt, _lanes, _lanes, _llvm("sqrt"))
_unary(any_lane, _mask, types.boolean, _any)


@_instruction
def splat(_: Any, value: Any) -> Any:
    """The same number in every lane."""
    return _lanes(value), lambda context, builder, _, values: _vector(context, builder, values[0], value)


@_instruction
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(*(_vector(context, builder, v, k) for v, k in zip(values, signature.args, strict=True)))

    return _lanes(mask, chosen, otherwise), emit


@_instruction
def carry_on(_: Any, total: Any, carry: Any, term: Any) -> Any:
    """total * carry + term. The compiler might fuse the term's product instead, and double a running sum's wait."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{WIDTH}f64")
        operands = [_vector(context, builder, v, k) for v, k in zip(values, signature.args, strict=True)]
        return builder.call(function, operands)

    return _lanes(total, carry, term), emit


@_instruction
def lane(_: Any, value: Any, index: Any) -> Any:
    """One lane, as a float."""
    return types.float64(value, types.intp), lambda _, builder, __, values: builder.extract_element(*values)


@_instruction
def with_lane(_: Any, value: Any, index: Any, number: Any) -> Any:
    """A copy with one lane replaced."""
    signature = _lanes(value, types.intp, types.float64)
    return signature, lambda _, builder, __, values: builder.insert_element(values[0], values[2], values[1])


@_instruction
def prefetch(_: Any, values: Any, index: Any) -> Any:
    """Ask for an element of a flat array to be brought into the cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(values)(context, builder, arguments[0])
        address = builder.bitcast(builder.gep(array.data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])  # to read, into every level, as data

    return types.none(values, types.intp), emit


@_instruction
def shift_bits(_: Any, value: Any, places: Any) -> Any:
    """Shift each float's bit pattern left, or right if `places`, a constant, is negative."""
    if not isinstance(places, types.IntegerLiteral):
        return None

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        shift = builder.shl if places.literal_value > 0 else builder.lshr
        count = ir.Constant(_BITS, [abs(places.literal_value)] * WIDTH)
        return builder.bitcast(shift(builder.bitcast(values[0], _BITS), count), _FLOATS)

    return _lanes(value, places), emit


@_instruction
def merge_bits(_: Any, value: Any, number: Any) -> Any:
    """The bitwise or of each float with a number."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        other = builder.bitcast(_vector(context, builder, values[1], number), _BITS)
        return builder.bitcast(builder.or_(builder.bitcast(values[0], _BITS), other), _FLOATS)

    return _lanes(value, number), emit
