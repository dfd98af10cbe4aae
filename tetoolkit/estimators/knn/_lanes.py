"""Several numbers handled as one value inside kernels, and the bit tricks that numba lacks.

Everything here is generic LLVM code: a vector instruction where the CPU has one, and correct
where it has not. `load` and `store` take flat offsets and check no bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 4
# What numba compiles for. It keeps apart the cached kernels of different features.
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDTH = 16 if "+avx512f" in _FEATURES else 8  # the lanes of int32, which fill the widest vector
_INT32 = ir.IntType(32)


def aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """An empty array that starts on a cache line."""
    size = math.prod(shape)
    spare: np.ndarray = np.empty(size + 16, dtype)
    return spare[-spare.ctypes.data % 64 // spare.itemsize :][:size].reshape(shape)


class Lanes(types.Type):
    """The numba type of `LANES` values of one dtype, or `WIDTH` of int32."""

    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, WIDTH if dtype == types.int32 else LANES
        super().__init__(name=f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _emitting(signature: Any, emit: Callable[..., Any]) -> Any:
    """What an intrinsic returns, for code that needs only the builder and the arguments."""
    return signature, lambda context, builder, _, arguments: emit(builder, *arguments)


def _unary(returns: Any = None) -> Callable[..., Any]:
    """Make ``emit(builder, a)`` an operation in kernels. By default it returns the type of a."""
    return lambda emit: intrinsic(lambda _, a: _emitting((returns or a)(a), emit))


def _binary(returns: Any = None) -> Callable[..., Any]:
    """As `_unary`, for ``emit(builder, a, b)``."""
    return lambda emit: intrinsic(lambda _, a, b: _emitting((returns or a)(a, b), emit))


def _call(builder: Any, name: str, *values: Any, returns: Any = None, **flags: Any) -> Any:
    vector = values[0].type
    signature = ir.FunctionType(returns or vector, [each.type for each in values])
    name = f"{name}.v{vector.count}{vector.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, values, **flags)


def _shuffle(builder: Any, a: Any, b: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INT32, len(picks)), picks))


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = context.get_value_type(Lanes(array_type.dtype))
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=1)

    return Lanes(array.dtype)(array, types.int64), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=1)

    return types.void(array, types.int64, lanes), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask for an item to be brought into the cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(_address(context, builder, array, *arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(array, types.int64), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """``value`` in every lane."""

    def emit(builder: Any, value: Any) -> Any:
        empty = ir.Constant(ir.VectorType(value.type, lanes.count), ir.Undefined)
        first = builder.insert_element(empty, value, _INT32(0))
        return _shuffle(builder, first, empty, [0] * lanes.count)

    lanes = Lanes(types.unliteral(value))
    return _emitting(lanes(lanes.dtype), emit)


@intrinsic
def lane(_: Any, lanes: Any, index: Any) -> Any:
    return _emitting(lanes.dtype(lanes, types.int64), ir.IRBuilder.extract_element)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    if a.type.element == _INT32:
        return _call(builder, "llvm.smax", a, b)
    return _call(builder, "llvm.maxnum", a, b, fastmath=("nnan", "nsz"))


larger = _binary()(_larger)


@_binary()
def smaller(builder: Any, a: Any, b: Any) -> Any:
    if a.type.element == _INT32:
        return _call(builder, "llvm.smin", a, b)
    return _call(builder, "llvm.minnum", a, b, fastmath=("nnan", "nsz"))


@_binary()
def gap(builder: Any, a: Any, b: Any) -> Any:
    """abs(a - b)."""
    if a.type.element == _INT32:
        return _call(builder, "llvm.abs", builder.sub(a, b), cgutils.false_bit)
    return _call(builder, "llvm.fabs", builder.fsub(a, b))


@intrinsic
def largest_of_each(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The largest lane of each argument, as the four lanes of the result."""

    def emit(builder: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
        def fold(p: Any, q: Any, left: list[int], right: list[int]) -> Any:
            return _larger(builder, _shuffle(builder, p, q, left), _shuffle(builder, p, q, right))

        ab, cd = (fold(p, q, [0, 4, 2, 6], [1, 5, 3, 7]) for p, q in ((a, b), (c, d)))
        return fold(ab, cd, [0, 1, 6, 7], [2, 3, 4, 5])

    return _emitting(a(a, b, c, d), emit)


@_binary(types.int64)
def count_below(builder: Any, a: Any, b: Any) -> Any:
    """In how many lanes a < b."""
    flags = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(LANES))
    return builder.ctpop(builder.zext(flags, ir.IntType(64)))


@_binary()
def is_below(builder: Any, a: Any, b: Any) -> Any:
    """-1, which is all bits, in the integer lanes where a < b, and 0 in the others."""
    return builder.sext(builder.icmp_signed("<", a, b), a.type)


@_unary(types.int64)
def lane_flags(builder: Any, lanes: Any) -> Any:
    """One bit for each lane, set where it is negative."""
    flags = builder.icmp_signed("<", lanes, lanes.type(None))
    return builder.zext(builder.bitcast(flags, ir.IntType(lanes.type.count)), ir.IntType(64))


@_unary(types.int32)
def largest_lane(builder: Any, lanes: Any) -> Any:
    return _call(builder, "llvm.vector.reduce.smax", lanes, returns=_INT32)


@_unary()
def count_bits(builder: Any, words: Any) -> Any:
    """The set bits of a word, or of each lane."""
    is_word = isinstance(words.type, ir.IntType)
    return builder.ctpop(words) if is_word else _call(builder, "llvm.ctpop", words)


@_unary()
def lowest_bit(builder: Any, word: Any) -> Any:
    """The place of the lowest set bit; 64 if there is none."""
    return builder.cttz(word, cgutils.false_bit)


@_unary()
def opaque(builder: Any, counter: Any) -> Any:
    """``counter`` itself, hidden from the compiler so that it does not unroll a very short loop."""
    return builder.asm(ir.FunctionType(counter.type, [counter.type]), "", "=r,0", [counter], False)


def _define_for_integer_lanes(symbol: Callable[..., Any], emit: Callable[..., Any]) -> None:
    type_callable(symbol)(lambda _: lambda a, b: a if isinstance(a, Lanes) and a == b else None)
    lower_builtin(symbol, Lanes, Lanes)(_emitting(None, emit)[1])


_define_for_integer_lanes(operator.and_, ir.IRBuilder.and_)
_define_for_integer_lanes(operator.or_, ir.IRBuilder.or_)
_define_for_integer_lanes(operator.xor, ir.IRBuilder.xor)
_define_for_integer_lanes(operator.add, ir.IRBuilder.add)
_define_for_integer_lanes(operator.sub, ir.IRBuilder.sub)
_define_for_integer_lanes(operator.lshift, ir.IRBuilder.shl)
