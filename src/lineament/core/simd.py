"""Explicit float32 vectors for kernels.

LLVM splits a vector into whatever registers the processor has, so one kernel serves SSE, AVX2, AVX-512 and NEON.
Vectors support + - * / with each other and with numbers. Offsets count elements from the start of a contiguous array
of any shape, and are not checked: callers clamp them, and `maximum` and `minimum` are safe for that when given NaN.
With NUMBA_BOUNDSCHECK=1 in the environment, they are checked as Numba's own indices are, and raise `IndexError`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import intrinsic, lower_builtin, models, register_model

LANES = 16
"""The usual width of a vector: one register of AVX-512, and one cache line."""
CHECKED = bool(config.BOUNDSCHECK)  # type: ignore[attr-defined]
FLOAT, INDEX = ir.FloatType(), ir.IntType(32)
FUSE = ("contract",)


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Vector({lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(FLOAT, vector.lanes))


def instruction(define: Callable[..., Any]) -> Any:
    """Declare a function for kernels that emits LLVM instructions. Numbers of lanes must be literals."""
    return intrinsic(prefer_literal=True)(define)


def shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    """Emit the vector that has the given lanes of two vectors laid end to end."""
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INDEX, len(lanes)), list(lanes)))


def address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, pointee: Any) -> Any:
    """Emit a pointer to a `pointee` that lies `offset` elements into an array."""
    view = context.make_array(kind)(context, builder, array)
    if CHECKED:
        size = getattr(pointee, "count", 1) * context.get_abi_sizeof(getattr(pointee, "element", pointee))
        last = builder.sub(view.nitems, view.nitems.type(size * 8 // kind.dtype.bitwidth))
        is_outside = builder.or_(cgutils.is_neg_int(builder, offset), builder.icmp_signed(">", offset, last))
        with cgutils.if_unlikely(builder, is_outside):
            context.call_conv.return_user_exc(builder, IndexError, ("a vector is out of bounds",))
    return builder.bitcast(builder.gep(view.data, [offset]), pointee.as_pointer())


def call(builder: Any, name: str, *values: Any) -> Any:
    """Emit a call to one of LLVM's functions of float vectors."""
    kind = values[0].type
    function_type = ir.FunctionType(kind, [kind] * len(values))
    function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}.v{kind.count}f32")
    return builder.call(function, values)


def prefetch(builder: Any, pointer: Any) -> None:
    """Emit a hint that memory will soon be read. Any address is safe."""
    function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INDEX, INDEX, INDEX])
    function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
    builder.call(function, [pointer, INDEX(0), INDEX(3), INDEX(1)])


def _vectors(context: Any, builder: Any, sig: Any, values: Any) -> list[Any]:
    """The arguments as vectors of the result's width, with numbers repeated in every lane."""
    lanes, vectors = sig.return_type.lanes, []
    for value, kind in zip(values, sig.args, strict=False):
        if not isinstance(kind, Vector):
            empty = ir.Constant(ir.VectorType(FLOAT, lanes), None)
            first = builder.insert_element(empty, context.cast(builder, value, kind, types.float32), INDEX(0))
            value = shuffle(builder, first, empty, [0] * lanes)
        vectors.append(value)
    return vectors


def _lanewise(emit: Callable[..., Any], *kinds: Any) -> Any:
    result = next(kind for kind in kinds if isinstance(kind, Vector))
    return result(*kinds), lambda context, builder, sig, values: emit(builder, *_vectors(context, builder, sig, values))


def _define_operator(operation: Any, opcode: str) -> None:
    class Typing(AbstractTemplate):
        key = operation

        def generic(self, kinds: Any, keywords: Any) -> Any:
            vectors = {kind for kind in kinds if isinstance(kind, Vector)}
            return signature(vectors.pop(), *kinds) if len(vectors) == 1 else None

    def lower(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        return getattr(builder, opcode)(*_vectors(context, builder, sig, values), flags=FUSE)

    infer_global(operation)(Typing)
    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(operation, *kinds)(lower)


for _name, _opcode in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _opcode)
    _define_operator(getattr(operator, f"i{_name}"), _opcode)


@instruction
def splat(typing: Any, value: Any, lanes: Any) -> Any:
    """A number in each of `lanes` lanes."""
    return Vector(lanes.literal_value)(value, lanes), lambda *arguments: _vectors(*arguments)[0]


@instruction
def ramp(typing: Any, lanes: Any) -> Any:
    """0, 1, 2 and so on."""
    count = lanes.literal_value
    return Vector(count)(lanes), lambda *_: ir.Constant(ir.VectorType(FLOAT, count), list(map(float, range(count))))


@instruction
def load(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """`lanes` adjacent elements of a float32 or integer array."""
    count = lanes.literal_value

    def emit(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), count)
        vector = builder.load(address(context, builder, array, values[0], values[1], stored), align=1)
        if array.dtype == types.float32:
            return vector
        return (builder.sitofp if array.dtype.signed else builder.uitofp)(vector, ir.VectorType(FLOAT, count))

    return Vector(count)(array, types.intp, lanes), emit


@instruction
def element(typing: Any, array: Any, offset: Any) -> Any:
    """One element, without the test for a negative index that slows an inner loop."""

    def emit(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        return builder.load(address(context, builder, array, values[0], values[1], context.get_data_type(array.dtype)))

    return array.dtype(array, types.intp), emit


@instruction
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write a vector into a float32 array."""

    def emit(context: Any, builder: Any, sig: Any, values: Any) -> None:
        builder.store(values[2], address(context, builder, array, values[0], values[1], values[2].type), align=1)

    return (types.void(array, types.intp, vector), emit) if array.dtype == types.float32 else None


@instruction
def bilinear(typing: Any, array: Any, x: Any, y: Any) -> Any:
    """A 2-D float32 array between its elements. `x` and `y` are at least 0, and below its last column and row."""

    def emit(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        count, pair = x.lanes, ir.DoubleType()
        width = builder.extract_value(context.make_array(array)(context, builder, values[0]).shape, 1)
        column, row = (builder.fptosi(value, ir.VectorType(INDEX, count)) for value in values[1:])
        across, down = (
            builder.fsub(a, builder.sitofp(b, a.type)) for a, b in zip(values[1:], (column, row), strict=True)
        )
        widths = shuffle(builder, builder.insert_element(row, builder.trunc(width, INDEX), INDEX(0)), row, [0] * count)
        # Offsets reach the scalar registers fastest through memory. Loads that are atomic are not optimised away.
        spilled = cgutils.alloca_once(builder, row.type)
        builder.store(builder.add(builder.mul(row, widths), column), spilled)
        offsets = builder.bitcast(spilled, INDEX.as_pointer())
        upper = lower = ir.Constant(ir.VectorType(pair, count), None)
        for lane in map(INDEX, range(count)):
            offset = builder.zext(builder.load_atomic(builder.gep(offsets, [lane]), "monotonic", 4), width.type)
            upper, lower = (
                builder.insert_element(
                    pairs, builder.load(address(context, builder, array, values[0], at, pair), align=1), lane
                )
                for pairs, at in ((upper, offset), (lower, builder.add(offset, width)))
            )

        def blend(first: Any, second: Any, share: Any) -> Any:
            return builder.fadd(first, builder.fmul(builder.fsub(second, first), share, flags=FUSE), flags=FUSE)

        def blend_pairs(pairs: Any) -> Any:
            both = builder.bitcast(pairs, ir.VectorType(FLOAT, 2 * count))
            left, right = (shuffle(builder, both, both, range(first, 2 * count, 2)) for first in (0, 1))
            return blend(left, right, across)

        return blend(blend_pairs(upper), blend_pairs(lower), down)

    return x(array, x, y), emit


@instruction
def maximum(typing: Any, value: Any, bound: Any) -> Any:
    """The larger of each lane. Where `value` is NaN, `bound`."""
    return _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b), value, bound)


@instruction
def minimum(typing: Any, value: Any, bound: Any) -> Any:
    """The smaller of each lane. Where `value` is NaN, `bound`."""
    return _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b), value, bound)


@instruction
def sqrt(typing: Any, vector: Any) -> Any:
    return _lanewise(lambda builder, value: call(builder, "sqrt", value), vector)


@instruction
def floor(typing: Any, vector: Any) -> Any:
    return _lanewise(lambda builder, value: call(builder, "floor", value), vector)


@instruction
def pair_sums(typing: Any, first: Any, second: Any) -> Any:
    """The sums of neighbouring lanes of two vectors laid end to end."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        return builder.fadd(*(shuffle(builder, a, b, range(start, 2 * first.lanes, 2)) for start in (0, 1)))

    return _lanewise(emit, first, second)


@instruction
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        value = values[0]
        while (half := value.type.count // 2) >= 1:
            value = builder.fadd(*(shuffle(builder, value, value, range(start, start + half)) for start in (0, half)))
        return builder.extract_element(value, INDEX(0))

    return types.float32(vector), emit
