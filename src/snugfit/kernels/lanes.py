"""Eight float64 values that kernels treat as one, so that every loop over points uses SIMD.

`Lanes` is LLVM's vector type, which LLVM maps to whatever registers the processor has. Writing loops in it
leaves nothing to the auto-vectoriser: no alias checks, no remainder loops, and one order of summation.
Arithmetic and comparisons use Python's operators, and a plain number stands for eight copies of itself.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, config, types
from numba.core.datamodel import models, register_default
from numba.core.imputils import lower_builtin, lower_cast
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic

from snugfit.kernels.opcodes import WIDTH

Lanes: TypeAlias = Any

_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_INTS = ir.VectorType(ir.IntType(64), WIDTH)
_BITS = ir.VectorType(ir.IntType(1), WIDTH)


class _LanesType(types.Type):  # type: ignore[misc]
    vector = _FLOATS


class _MaskType(types.Type):  # type: ignore[misc]
    vector = _BITS


@register_default(_LanesType)
@register_default(_MaskType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.vector)


_lanes, _mask = _LanesType("lanes"), _MaskType("mask")


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_FLOATS(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _as_lanes(context: Any, builder: Any, value: Any, given: Any) -> Any:
    if given in (_lanes, _mask):
        return value
    return _spread(builder, context.cast(builder, value, given, types.float64))


lower_cast(types.Number, _LanesType)(
    lambda context, builder, given, _, value: _as_lanes(context, builder, value, given)
)


def _on_lanes(emit: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, *[_as_lanes(context, builder, *pair) for pair in zip(args, signature.args, strict=True)])

    return generate


def _operator(symbol: Any, operand: Any, result: Any, emit: Callable[..., Any]) -> None:
    """Give a Python operator its meaning wherever an operand is of this vector type."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        def generic(self, args: Any, kws: Any) -> Any:
            return result(*args) if operand in args else None

    infer_global(symbol)(Template)
    vector = type(operand)
    for shape in [(vector,), (vector, vector), (vector, types.Number), (types.Number, vector)]:
        lower_builtin(symbol, *shape)(_on_lanes(emit))


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *args: Any) -> Any:
        shape = ir.FunctionType(_FLOATS, [_FLOATS] * len(args))
        function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.v{WIDTH}f64")
        return builder.call(function, args)

    return emit


def _compare(symbol: str) -> Callable[..., Any]:
    """As in Python, only `!=` is true of a NaN."""
    compare = ir.IRBuilder.fcmp_unordered if symbol == "!=" else ir.IRBuilder.fcmp_ordered
    return lambda builder, a, b: compare(builder, symbol, a, b)


for _name, _emit in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _operator(getattr(operator, _name), _lanes, _lanes, getattr(ir.IRBuilder, _emit))
    _operator(getattr(operator, f"i{_name}"), _lanes, _lanes, getattr(ir.IRBuilder, _emit))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _operator(getattr(operator, _name), _lanes, _mask, _compare(_symbol))
_operator(operator.neg, _lanes, _lanes, ir.IRBuilder.fneg)
_operator(abs, _lanes, _lanes, _llvm("fabs"))
_operator(operator.and_, _mask, _mask, ir.IRBuilder.and_)
_operator(operator.or_, _mask, _mask, ir.IRBuilder.or_)


def _primitive(result: Any, n_args: int, generate: Callable[..., Any]) -> Any:
    """A function for kernels, from `generate(context, builder, signature, args)`."""
    typers = {
        1: lambda _, a: (result(a), generate),
        2: lambda _, a, b: (result(a, b), generate),
        3: lambda _, a, b, c: (result(a, b, c), generate),
    }
    return intrinsic(typers[n_args])


def _lanewise(n_args: int, emit: Callable[..., Any], result: Any = _lanes) -> Any:
    """A function of lanes, masks or numbers, from `emit(builder, *vectors)`."""
    return _primitive(result, n_args, _on_lanes(emit))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    at = context.cast(builder, args[1], signature.args[1], types.int64)
    if config.BOUNDSCHECK:
        for edge in (at, builder.add(at, at.type(WIDTH - 1))):
            cgutils.do_boundscheck(context, builder, edge, array.nitems)
    return builder.bitcast(builder.gep(array.data, [at]), _FLOATS.as_pointer())


def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_address(context, builder, signature, args), align=8, typ=_FLOATS)


def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    value = _as_lanes(context, builder, args[2], signature.args[2])
    builder.store(value, _address(context, builder, signature, args), align=8)
    return context.get_dummy_value()


def _total(builder: Any, values: Any) -> Any:
    size = WIDTH
    while size > 1:
        size //= 2
        picks = ir.VectorType(ir.IntType(32), size)
        low, high = (builder.shuffle_vector(values, values, picks([*range(at, at + size)])) for at in (0, size))
        values = builder.fadd(low, high)
    return builder.extract_element(values, ir.IntType(32)(0))


def _any(builder: Any, mask: Any) -> Any:
    return builder.icmp_unsigned("!=", builder.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))


def _series(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Estrin's scheme, which pairs terms level by level, so that the processor seldom waits for a result."""
    z, multiply_add = args[0], _llvm("fmuladd")
    terms = [_spread(builder, term) for term in cgutils.unpack_tuple(builder, args[1])]
    while len(terms) > 1:
        pairs = [multiply_add(builder, high, z, low) for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, z = pairs + terms[2 * len(pairs) :], builder.fmul(z, z)
    return terms[0]


@intrinsic  # type: ignore[untyped-decorator]
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a*b + c, always rounded once; a float if all three are."""
    if _lanes in (a, b, c):
        return _lanes(a, b, c), _on_lanes(_llvm("fma"))
    return types.float64(*[types.float64] * 3), lambda context, builder, signature, args: builder.fma(*args)


def _bitwise(method: str, constant: int) -> Any:
    def emit(builder: Any, values: Any) -> Any:
        bits = getattr(builder, method)(builder.bitcast(values, _INTS), _INTS([constant] * WIDTH))
        return builder.bitcast(bits, _FLOATS)

    return _lanewise(1, emit)


# load(array, at) and store(array, at, lanes) count `at` through the whole array, whatever its shape.
load = _primitive(_lanes, 2, _load)
store = _primitive(types.void, 3, _store)
# series(z, (c0, c1, ...)) is c0 + c1*z + ...
series = _primitive(_lanes, 2, _series)
spread = _lanewise(1, lambda builder, values: values)
select = _lanewise(3, ir.IRBuilder.select)
total = _lanewise(1, _total, types.float64)
any_lane = _lanewise(1, _any, types.boolean)
sqrt = _lanewise(1, _llvm("sqrt"))
floor = _lanewise(1, _llvm("floor"))
rint = _lanewise(1, _llvm("rint"))
copysign = _lanewise(2, _llvm("copysign"))
# a*b + c, in whichever way is faster.
muladd = _lanewise(3, _llvm("fmuladd"))
# These work on the bits of a float: 11 of exponent above 52 of fraction.
fraction_to_exponent = _bitwise("shl", 52)
exponent_to_fraction = _bitwise("lshr", 52)
only_fraction = _bitwise("and_", 2**52 - 1)
with_exponent_0 = _bitwise("or_", 1023 << 52)
with_exponent_52 = _bitwise("or_", 1075 << 52)
