"""SIMD vectors as a numba type.

LLVM's auto-vectorizer handles no table lookups and reorders no sum without `fastmath`, so
the hot loops use explicit vectors. A CPU without wide registers runs the same code more slowly.

Vectors support arithmetic, bit operations, comparisons, `np.where`, `np.maximum` and
`np.minimum`. A scalar operand is broadcast in the vector's element type.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import models, overload, register_model

from gpumap.compiled import intrinsic

_CPU_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
# One register of float32, or two of float64.
LANES = 16 if "+avx512f" in _CPU_FEATURES else 8
_INT32 = ir.IntType(32)


class Vector(types.Type):
    """The numba type of a vector of `n_blocks` * LANES elements.

    Operations on several blocks are interleaved, which hides their latency.
    """

    def __init__(self, dtype: Any, n_blocks: int = 1) -> None:
        self.dtype, self.n_blocks = dtype, n_blocks
        super().__init__(f"Vector({dtype}, {n_blocks})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.n_blocks * LANES))


def pad_length(length: int) -> int:
    """Round `length` up to a multiple of LANES."""
    return -(-length // LANES) * LANES


def allocate_aligned(shape: tuple[int, ...], dtype: Any = np.float64) -> np.ndarray:
    """Allocate an array aligned to a cache line: a vector across two lines costs two loads."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.empty(size + 64, np.uint8)
    start = -buffer.ctypes.data % 64
    return buffer[start : start + size].view(dtype).reshape(shape)


def _emit_broadcast(
    context: Any, builder: Any, value: Any, source_type: Any, target_type: Vector
) -> Any:
    if isinstance(source_type, Vector):
        return value
    undefined = ir.Constant(context.get_value_type(target_type), ir.Undefined)
    scalar = context.cast(builder, value, source_type, target_type.dtype)
    first = builder.insert_element(undefined, scalar, _INT32(0))
    return _emit_shuffle(builder, first, undefined, [0] * undefined.type.count)


def _emit_shuffle(builder: Any, a: Any, b: Any, indices: Sequence[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(_INT32, len(indices))(list(indices)))


def _split_blocks(builder: Any, vector: Any) -> list[Any]:
    starts = range(0, vector.type.count, LANES)
    return [_emit_shuffle(builder, vector, vector, range(start, start + LANES)) for start in starts]


def _join_blocks(builder: Any, blocks: list[Any]) -> Any:
    """Concatenate `blocks`, whose count must be a power of two."""
    while len(blocks) > 1:
        indices = range(2 * blocks[0].type.count)
        blocks = [
            _emit_shuffle(builder, a, b, indices)
            for a, b in zip(blocks[::2], blocks[1::2], strict=True)
        ]
    return blocks[0]


def _emit_call(builder: Any, name: str, args: Any) -> Any:
    signature = ir.FunctionType(args[0].type, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _emit_address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = context.get_value_type(Vector(array_type.dtype))
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


@intrinsic
def load_vector(_: Any, array: Any, index: Any) -> Any:
    """Load LANES elements of a C-contiguous array from a flat index, with no bounds check."""

    def generate_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_emit_address(context, builder, array, *args), align=1)

    return Vector(array.dtype)(array, types.intp), generate_code


@intrinsic
def load_rows(_: Any, array: Any, rows: Any, row_length: Any, offset: Any) -> Any:
    """Load one block for each row in the tuple `rows`, from row * row_length + offset."""

    def generate_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        blocks = []
        for row in cgutils.unpack_tuple(builder, args[1]):
            start = builder.mul(context.cast(builder, row, rows.dtype, types.intp), args[2])
            address = _emit_address(context, builder, array, args[0], builder.add(start, args[3]))
            blocks.append(builder.load(address, align=1))
        return _join_blocks(builder, blocks)

    return Vector(array.dtype, len(rows))(array, rows, types.intp, types.intp), generate_code


@intrinsic
def sum_blocks(_: Any, vector: Any) -> Any:
    return Vector(vector.dtype)(vector), lambda _, builder, __, args: functools.reduce(
        builder.fadd, _split_blocks(builder, args[0])
    )


@intrinsic
def store_vector(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Store `vector` in a C-contiguous array at a flat index, with no bounds check."""

    def generate_code(context: Any, builder: Any, _: Any, args: Any) -> None:
        value = _emit_broadcast(context, builder, args[2], vector, Vector(array.dtype))
        builder.store(value, _emit_address(context, builder, array, *args[:2]), align=1)

    return types.void(array, types.intp, vector), generate_code


@intrinsic
def broadcast_scalar(_: Any, scalar: Any) -> Any:
    result = Vector(types.unliteral(scalar))
    return result(scalar), lambda context, builder, _, args: _emit_broadcast(
        context, builder, args[0], scalar, result
    )


@intrinsic
def repeat_four_blocks(_: Any, vector: Any) -> Any:
    """Concatenate four copies of `vector`."""
    return Vector(vector.dtype, 4)(vector), lambda _, builder, __, args: _join_blocks(
        builder, [*args] * 4
    )


@intrinsic
def extract_lane(_: Any, vector: Any, index: Any) -> Any:
    return vector.dtype(vector, index), lambda _, builder, __, args: builder.extract_element(*args)


@intrinsic
def lookup_table(_: Any, table: Any, indices: Any) -> Any:
    """`table[indices % LANES]` for a float32 table: one instruction on AVX2 and AVX-512."""

    def emit_permutation(builder: Any, entries: Any, block: Any) -> Any:
        if "+avx2" in _CPU_FEATURES:
            # LLVM finds this instruction in the portable form too, but keeps the needless mask.
            name = "avx2.permps" if LANES == 8 else "avx512.permvar.sf.512"
            return _emit_call(builder, f"llvm.x86.{name}", [entries, block])
        wrapped = builder.and_(block, block.type([LANES - 1] * LANES))
        result = ir.Constant(entries.type, ir.Undefined)
        for lane_index in map(_INT32, range(LANES)):
            entry = builder.extract_element(entries, builder.extract_element(wrapped, lane_index))
            result = builder.insert_element(result, entry, lane_index)
        return result

    return Vector(table.dtype, indices.n_blocks)(
        table, indices
    ), lambda _, builder, __, args: _join_blocks(
        builder,
        [emit_permutation(builder, args[0], block) for block in _split_blocks(builder, args[1])],
    )


def _create_cast(instruction: str) -> Any:
    @intrinsic
    def cast_vector(_: Any, vector: Any, dtype: Any) -> Any:
        result = Vector(dtype.instance_type, vector.n_blocks)
        return result(vector, dtype), lambda context, builder, _, args: getattr(
            builder, instruction
        )(args[0], context.get_value_type(result))

    return cast_vector


reinterpret_bits = _create_cast("bitcast")
truncate_float = _create_cast("fptrunc")
extend_float = _create_cast("fpext")
convert_to_float = _create_cast("sitofp")


def create_unary_intrinsic(name: str) -> Any:
    """Return the function that applies `llvm.NAME` to a vector of floats."""

    @intrinsic
    def apply_function(_: Any, vector: Any) -> Any:
        symbol = f"llvm.{name}.v{vector.n_blocks * LANES}f{vector.dtype.bitwidth}"
        return vector(vector), lambda _, builder, __, args: _emit_call(builder, symbol, args)

    return apply_function


def _find_vector_type(*operands: Any) -> Vector | None:
    return next((operand for operand in operands if isinstance(operand, Vector)), None)


def _broadcast_operands(
    context: Any, builder: Any, args: Any, source_types: Any, target_type: Any
) -> list[Any]:
    return [
        _emit_broadcast(context, builder, *pair, target_type)
        for pair in zip(args, source_types, strict=True)
    ]


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, fused where the CPU can: its last bit differs between CPUs."""
    result: Any = _find_vector_type(a, b, c)

    def generate_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        name = f"llvm.fmuladd.v{result.n_blocks * LANES}f{result.dtype.bitwidth}"
        return _emit_call(
            builder, name, _broadcast_operands(context, builder, args, (a, b, c), result)
        )

    return result(a, b, c), generate_code


@intrinsic
def _select_lanes(_: Any, mask: Any, a: Any, b: Any) -> Any:
    result: Any = _find_vector_type(a, b)
    return result(mask, a, b), lambda context, builder, _, args: builder.select(
        args[0], *_broadcast_operands(context, builder, args[1:], (a, b), result)
    )


@overload(np.where, jit_options={"forceinline": True})
def _overload_where(mask, a, b):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    return (lambda mask, a, b: _select_lanes(mask, a, b)) if isinstance(mask, Vector) else None


def _overload_binary(
    function: Any, generate_code: Callable[..., Any], returns_mask: bool = False
) -> None:
    """Overload the binary `function` for vectors; `generate_code(builder, a, b)` is its body."""

    @intrinsic
    def apply_function(_: Any, a: Any, b: Any) -> Any:
        vector: Any = _find_vector_type(a, b)
        result = Vector(types.boolean, vector.n_blocks) if returns_mask else vector
        return result(a, b), lambda context, builder, _, args: generate_code(
            builder, *_broadcast_operands(context, builder, args, (a, b), vector)
        )

    overload(function, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: apply_function(a, b)) if _find_vector_type(a, b) else None
    )


def _create_arithmetic_emitter(name: str) -> Callable[..., Any]:
    def generate_code(builder: Any, a: Any, b: Any) -> Any:
        prefix = "" if isinstance(a.type.element, ir.IntType) else "f"
        return getattr(builder, prefix + name)(a, b)

    return generate_code


def _create_comparison_emitter(symbol: str) -> Callable[..., Any]:
    def generate_code(builder: Any, a: Any, b: Any) -> Any:
        is_integer = isinstance(a.type.element, ir.IntType)
        return (builder.icmp_signed if is_integer else builder.fcmp_ordered)(symbol, a, b)

    return generate_code


def _create_extremum_emitter(symbol: str) -> Callable[..., Any]:
    def generate_code(builder: Any, a: Any, b: Any) -> Any:
        selected = builder.select(builder.fcmp_ordered(symbol, a, b), a, b)
        # As in NumPy, a NaN in either input gives NaN.
        return builder.select(builder.fcmp_unordered("uno", a, a), a, selected)

    return generate_code


for _function, _name in {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.truediv: "div",
    operator.and_: "and_",
    operator.or_: "or_",
    operator.xor: "xor",
    operator.lshift: "shl",
    operator.rshift: "lshr",
}.items():
    _overload_binary(_function, _create_arithmetic_emitter(_name))
for _function, _name in {operator.lt: "<", operator.gt: ">", operator.eq: "=="}.items():
    _overload_binary(_function, _create_comparison_emitter(_name), returns_mask=True)
_overload_binary(np.maximum, _create_extremum_emitter(">"))
_overload_binary(np.minimum, _create_extremum_emitter("<"))
