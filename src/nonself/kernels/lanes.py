"""Short vectors for kernels, which stay in SIMD registers.

Numba's own loops carry too much overhead for runs of 16 or 64 numbers. LLVM splits these vectors
into whatever registers the processor has. Nothing here checks bounds. A vector has the type of the
array that it came from, and arithmetic is for floats.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

_FLOAT, _INTEGER = ir.FloatType(), ir.IntType(32)

LINE_BYTES = 64  # a cache line, and the widest register


class Lanes(types.Type):
    def __init__(self, width: int, dtype: Any = types.float32) -> None:
        self.width, self.dtype = width, dtype
        super().__init__(name=f"Lanes({width}, {dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        number = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(number, kind.width))


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any, vector: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), vector.as_pointer())


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    chosen = ir.Constant(ir.VectorType(_INTEGER, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector, chosen)


def _repeat(builder: Any, value: Any, width: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 1)(None), value, _INTEGER(0))
    return _pick(builder, single, [0] * width)


def _bits(builder: Any, vector: Any) -> Any:
    return builder.bitcast(vector, ir.VectorType(_INTEGER, vector.type.count))


def _halve(builder: Any, vector: Any, width: int, join: Any) -> Any:
    while (count := vector.type.count) > width:
        halves = range(count // 2), range(count // 2, count)
        vector = join(*(_pick(builder, vector, half) for half in halves))
    return vector


@intrinsic
def line_width(_: Any, array: Any) -> Any:
    """How many of the array's numbers fill a cache line, as a width that `load` takes."""
    width = 8 * LINE_BYTES // array.dtype.bitwidth

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_constant(types.intp, width)

    return types.literal(width)(array), build


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, at: Any, width: Any) -> Any:
    """`width` numbers of a contiguous array, from flat position `at`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        address = _address(context, builder, array, arguments[0], arguments[1], vector)
        return builder.load(address, align=1)

    return Lanes(width.literal_value, array.dtype)(array, types.intp, width), build


@intrinsic
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, array, arguments[0], arguments[1], arguments[2].type)
        builder.store(arguments[2], address, align=1)

    return types.none(array, types.intp, lanes), build


@intrinsic(prefer_literal=True)
def repeat(_: Any, value: Any, width: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeat(builder, arguments[0], width.literal_value)

    return Lanes(width.literal_value)(types.float32, width), build


@intrinsic
def repeat_like(_: Any, value: Any, lanes: Any) -> Any:
    """`value` in a vector with the width and type of `lanes`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeat(builder, arguments[0], lanes.width)

    return lanes(lanes.dtype, lanes), build


@intrinsic
def as_floats(_: Any, lanes: Any) -> Any:
    """Whole numbers as float32."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sitofp(arguments[0], ir.VectorType(_FLOAT, lanes.width))

    return Lanes(lanes.width)(lanes), build


@intrinsic
def any_less(_: Any, left: Any, right: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = builder.bitcast(builder.fcmp_ordered("<", *arguments), ir.IntType(left.width))
        return cgutils.is_true(builder, flags)

    return types.boolean(left, left), build


def _comparison(symbol: str) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        width = signature.args[0].width
        holds = builder.icmp_unsigned(symbol, arguments[0], _repeat(builder, arguments[1], width))
        flags = builder.bitcast(holds, ir.IntType(width))
        return builder.zext(flags, context.get_value_type(types.int64))

    return build


@intrinsic
def bits_equal(_: Any, lanes: Any, value: Any) -> Any:
    """A bit for each lane of unsigned numbers, from the lowest, set where that holds `value`."""
    return types.int64(lanes, lanes.dtype), _comparison("==")


@intrinsic
def bits_below(_: Any, lanes: Any, value: Any) -> Any:
    return types.int64(lanes, lanes.dtype), _comparison("<")


def _counting(instruction: str, *options: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(arguments[0], *options)

    return types.int64(types.int64), build


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return _counting("ctpop")


@intrinsic
def zeros_below(_: Any, bits: Any) -> Any:
    """How many of 64 bits lie below the lowest that is set."""
    return _counting("cttz", cgutils.false_bit)


@intrinsic
def zeros_above(_: Any, bits: Any) -> Any:
    return _counting("ctlz", cgutils.false_bit)


@intrinsic
def differs(_: Any, left: Any, right: Any) -> Any:
    """1 in each lane where the two are not equal, as NaN never is, and 0 in the others."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        one, zero = (arguments[0].type([number] * left.width) for number in (1.0, 0.0))
        return builder.select(builder.fcmp_unordered("!=", *arguments), one, zero)

    return left(left, left), build


@intrinsic
def choose(_: Any, left: Any, right: Any, if_less: Any, otherwise: Any) -> Any:
    """Lane by lane, `if_less if left < right else otherwise`. NaN is never less."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments[:2]), *arguments[2:])

    return if_less(left, right, if_less, otherwise), build


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(_halve(builder, arguments[0], 1, builder.fadd), _INTEGER(0))

    return lanes.dtype(lanes), build


@intrinsic
def tagged(_: Any, lanes: Any, first: Any, mask: Any) -> Any:
    """Overwrite the low bits (`mask`) of each number with its position, counted from `first`.

    The least of such numbers then says where it came from.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start, low = (_repeat(builder, value, lanes.width) for value in arguments[1:])
        positions = builder.add(start, start.type(list(range(lanes.width))))
        high = builder.and_(_bits(builder, arguments[0]), builder.not_(low))
        return builder.bitcast(builder.or_(high, positions), arguments[0].type)

    return lanes(lanes, types.int32, types.int32), build


@intrinsic
def tag_of(_: Any, number: Any, mask: Any) -> Any:
    """The position that `tagged` wrote into a number."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.and_(builder.bitcast(arguments[0], _INTEGER), arguments[1])

    return types.int32(types.float32, types.int32), build


def _fold_to_least(builder: Any, vector: Any, width: int) -> Any:
    def lesser(left: Any, right: Any) -> Any:
        return builder.select(builder.icmp_signed("<", left, right), left, right)

    folded = _halve(builder, _bits(builder, vector), width, lesser)
    return builder.bitcast(folded, ir.VectorType(_FLOAT, width))


@intrinsic(prefer_literal=True)
def least(_: Any, lanes: Any, width: Any) -> Any:
    """Fold numbers that are not negative to `width` lanes, each the least of every `width`-th."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _fold_to_least(builder, arguments[0], width.literal_value)

    return Lanes(width.literal_value)(lanes, width), build


@intrinsic
def lowest(_: Any, lanes: Any) -> Any:
    """The least of numbers that are not negative."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(_fold_to_least(builder, arguments[0], 1), _INTEGER(0))

    return types.float32(lanes), build


def _function(name: str, arity: int) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0].type
        kind = ir.FunctionType(vector, [vector] * arity)
        llvm_name = f"llvm.{name}.v{vector.count}f{signature.return_type.dtype.bitwidth}"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, llvm_name), arguments
        )

    return build


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, base: Any) -> Any:
    return left(left, right, base), _function("fmuladd", 3)


@intrinsic
def magnitude(_: Any, lanes: Any) -> Any:
    return lanes(lanes), _function("fabs", 1)


@intrinsic
def magnitude_where(_: Any, lanes: Any, known: Any) -> Any:
    """As `magnitude`, but 0 in each lane where `known` is NaN."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = _bits(builder, arguments[0])
        is_known = builder.fcmp_ordered("ord", arguments[1], arguments[1])
        mask = builder.lshr(builder.sext(is_known, bits.type), bits.type([1] * lanes.width))
        return builder.bitcast(builder.and_(bits, mask), arguments[0].type)

    return lanes(lanes, lanes), build


@intrinsic
def root(_: Any, lanes: Any) -> Any:
    return lanes(lanes), _function("sqrt", 1)


@intrinsic
def power(_: Any, lanes: Any, exponents: Any) -> Any:
    return lanes(lanes, lanes), _function("pow", 2)


def _define(symbol: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments)

        return left(left, right), build

    @overload(symbol)
    def on_lanes(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if isinstance(left, Lanes) and left == right else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
