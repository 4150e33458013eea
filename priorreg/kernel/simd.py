"""Vector arithmetic and raw pointers for numba.

Vectors are LLVM's portable ones, so the same code compiles to SSE, AVX, AVX-512 or NEON.
Pointers carry no length: the Python side (`kernel.likelihood`) sizes every buffer.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable


def _register_bytes() -> int:
    features = binding.get_host_cpu_features()
    return 64 if features.get("avx512f") else 32 if features.get("avx") else 16


VECTOR_BYTES = _register_bytes()
# An instruction with flags of its own does not get numba's, which would let LLVM cancel (x + c) - c.
_FLAGS = ("contract",)
_INDEX = ir.IntType(32)


class Vector(types.Type):
    """One register of floats."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = VECTOR_BYTES * 8 // dtype.bitwidth
        super().__init__(f"Vector({dtype}, {self.lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.lanes))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, kind, vector.dtype), _INDEX(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INDEX, vector.lanes), None))


def _lanewise(emit: Callable[..., Any], *kinds: Any) -> Any:
    """The signature and code of an operation on vectors, where plain numbers fill every lane."""
    vector = next(kind for kind in kinds if isinstance(kind, Vector))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, value, kind, vector) for value, kind in pairs))

    return vector(*kinds), generate


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, x, y: _lanewise(emit, x, y))


def _unary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, x: _lanewise(emit, x))


def _define_operator(instruction: str, *symbols: Any) -> None:
    """Typed and lowered directly, since `overload` would compile a function for every pair of types."""

    def emit(builder: Any, x: Any, y: Any) -> Any:
        return getattr(builder, instruction)(x, y, flags=_FLAGS)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _lanewise(emit, *signature.args)[1](context, builder, signature, values)

    for symbol in symbols:
        type_callable(symbol)(lambda _: lambda x, y: next((kind for kind in (x, y) if isinstance(kind, Vector)), None))
        for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
            lower_builtin(symbol, *kinds)(generate)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
_define_operator("fdiv", operator.truediv)


def _full(like: Any, number: Any) -> Any:
    return ir.Constant(like.type, [number] * like.type.count)


def _is_single(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.FloatType)


def _bits(builder: Any, vector: Any) -> Any:
    return builder.bitcast(vector, ir.VectorType(ir.IntType(32 if _is_single(vector) else 64), vector.type.count))


def _horner(builder: Any, x: Any, coefficients: list[float]) -> Any:
    total = _full(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = builder.fadd(builder.fmul(total, x, flags=_FLAGS), _full(x, coefficient), flags=_FLAGS)
    return total


def _maximum(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def _minimum(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", x, y), x, y)


def _exp2_series(degree: int) -> list[float]:
    """A near-minimax polynomial for 2^x on [-½, ½], exact at zero."""
    from numpy import expm1
    from numpy.polynomial import Chebyshev, Polynomial

    if degree > 8:  # rounding in the fit would cost more than the two extra terms of the Taylor series
        return [math.log(2) ** k / math.factorial(k) for k in range(degree + 1)]
    fitted = Chebyshev.interpolate(lambda x: expm1(math.log(2) * x) / x, degree - 1, [-0.5, 0.500001])
    return [1.0, *map(float, fitted.convert(kind=Polynomial).coef)]


def _exp2(builder: Any, x: Any) -> Any:
    """2^x. The exponent is clamped, so that products of results are neither infinite nor subnormal."""
    mantissa, limit, degree = (23, 40.0, 5) if _is_single(x) else (52, 200.0, 12)
    x = _minimum(builder, _maximum(builder, x, _full(x, -limit)), _full(x, limit))
    magic = _full(x, 1.5 * 2.0**mantissa)  # adding it leaves the nearest integer in the lowest bits
    rounded = builder.fadd(x, magic, flags=_FLAGS)
    fraction = builder.fsub(x, builder.fsub(rounded, magic, flags=_FLAGS), flags=_FLAGS)
    whole = _bits(builder, rounded)
    power = _bits(builder, _horner(builder, fraction, _exp2_series(degree)))
    return builder.bitcast(builder.add(power, builder.shl(whole, _full(whole, mantissa))), x.type)


def _log(builder: Any, x: Any) -> Any:
    """log x for positive x, as e·log 2 + 2·atanh((m - 1) / (m + 1)) with x = m·2^e and m near 1."""
    mantissa, n_terms = (23, 5) if _is_single(x) else (52, 11)
    bits = _bits(builder, x)
    shift = _full(bits, mantissa)
    exponent = builder.ashr(builder.sub(bits, _bits(builder, _full(x, math.sqrt(0.5)))), shift)
    m = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), x.type)
    ratio = builder.fdiv(builder.fsub(m, _full(x, 1.0)), builder.fadd(m, _full(x, 1.0)))
    series = _horner(builder, builder.fmul(ratio, ratio), [2 / (2 * k + 1) for k in range(n_terms)])
    whole = builder.fmul(builder.sitofp(exponent, x.type), _full(x, math.log(2)))
    return builder.fadd(whole, builder.fmul(ratio, series))


def _sqrt(builder: Any, x: Any) -> Any:
    name = f"llvm.sqrt.v{x.type.count}f{32 if _is_single(x) else 64}"
    return builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(x.type, [x.type]), name), [x])


maximum = _binary(_maximum)
exp2 = _unary(_exp2)
exp = _unary(lambda builder, x: _exp2(builder, builder.fmul(x, _full(x, math.log2(math.e)))))
log = _unary(_log)
sqrt = _unary(_sqrt)
#: 1 where x > y, else 0.
above = _binary(lambda builder, x, y: builder.select(builder.fcmp_ordered(">", x, y), _full(x, 1.0), _full(x, 0.0)))


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes, as a float64."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (value,) = values
        for half in (vector.lanes >> shift for shift in range(1, vector.lanes.bit_length())):
            picks = (ir.Constant(ir.VectorType(_INDEX, half), list(range(s, s + half))) for s in (0, half))
            value = builder.fadd(*(builder.shuffle_vector(value, value, pick) for pick in picks))
        return context.cast(builder, builder.extract_element(value, _INDEX(0)), vector.dtype, types.float64)

    return types.float64(vector), generate


@intrinsic
def lanes(typing: Any, pointer: Any) -> Any:
    """How many of this pointer's numbers make a vector."""
    return types.intp(pointer), lambda context, *_: context.get_constant(types.intp, Vector(pointer.dtype).lanes)


@intrinsic
def splat(typing: Any, pointer: Any, number: Any) -> Any:
    """A vector of this pointer's precision with the number in every lane."""
    vector = Vector(pointer.dtype)
    return vector(pointer, number), lambda context, builder, _, values: _as_vector(
        context, builder, values[1], number, vector
    )


def _vector_pointer(context: Any, builder: Any, pointer: Any, values: Any) -> Any:
    kind = context.get_value_type(Vector(pointer.dtype))
    return builder.bitcast(builder.gep(values[0], [values[1]]), kind.as_pointer())


@intrinsic
def load(typing: Any, pointer: Any, index: Any) -> Any:
    return Vector(pointer.dtype)(pointer, types.intp), lambda context, builder, _, values: builder.load(
        _vector_pointer(context, builder, pointer, values), align=4
    )


@intrinsic
def store(typing: Any, pointer: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _vector_pointer(context, builder, pointer, values), align=4)

    return types.void(pointer, types.intp, Vector(pointer.dtype)), generate


@intrinsic
def at(typing: Any, pointer: Any, index: Any) -> Any:
    """The pointer moved on by `index` numbers."""
    return pointer(pointer, types.intp), lambda _, builder, __, values: builder.gep(values[0], [values[1]])


@intrinsic
def alike(typing: Any, pointer: Any, address: Any) -> Any:
    """An address as a pointer of the same kind as another."""
    return pointer(pointer, types.intp), lambda _, builder, __, values: builder.inttoptr(values[1], values[0].type)


@intrinsic
def address_of(typing: Any, pointer: Any) -> Any:
    return types.intp(pointer), lambda context, builder, _, values: builder.ptrtoint(
        values[0], context.get_value_type(types.intp)
    )


def _pointer_to(dtype: Any) -> Any:
    kind = types.CPointer(dtype)
    return intrinsic(
        lambda typing, address: (
            kind(types.intp),
            lambda context, builder, _, values: builder.inttoptr(values[0], context.get_value_type(kind)),
        )
    )


singles = _pointer_to(types.float32)
doubles = _pointer_to(types.float64)
integers = _pointer_to(types.int64)


@intrinsic
def record(typing: Any, address: Any, dtype: Any) -> Any:
    """The NumPy record of the given dtype that lies at an address."""
    kind = dtype.dtype
    return kind(types.intp, dtype), lambda context, builder, _, values: builder.inttoptr(
        values[0], context.get_value_type(kind)
    )


def _caller(result: Any) -> Any:
    def typed(typing: Any, function: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            passed = cgutils.unpack_tuple(builder, values[1])
            kind = ir.FunctionType(context.get_value_type(result), [value.type for value in passed])
            return builder.call(builder.inttoptr(values[0], kind.as_pointer()), passed)

        return result(types.intp, types.UniTuple(types.intp, len(arguments))), generate

    return intrinsic(typed)


# These call the C function at an address on a tuple of integers. Unlike a direct call, that can be cached.
call = _caller(types.float64)
callback = _caller(types.intc)
