"""The machine code that applies an operator to one tile of rows.

A step is a row of WIDTH integers: its opcode, the slots of its inputs, and its TARGET slot. The
default operators are inlined in the kernels. Any other is a *tile function*, which is compiled on
first use and called through its address, so the kernels do not depend on it.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

import gpumap.compiled.vector_math  # noqa: F401  (gives vectors their np.exp)
from gpumap.compiled import compile_callback, intrinsic
from gpumap.compiled.simd import LANES, Vector
from gpumap.mapping.operators import DEFAULT_PRIMITIVES, OPERATORS

CODE, INPUTS, TARGET, WIDTH = 0, 1, 7, 8
TILE_SIZE = 128
# From its low bits, an opcode has the arity, the index of a built-in operator, and the address of
# the tile function if there is one.
ARITY_MASK, INDEX_SHIFT, ADDRESS_SHIFT = 7, 3, 8
BUILTIN_OPCODES = {
    name: index << INDEX_SHIFT | operator.arity
    for index, (name, operator) in enumerate(OPERATORS.items())
}
# A step, the slots, the number of rows, and the length of a slot.
_SIGNATURE = types.void(
    types.CPointer(types.int64), types.CPointer(types.float64), types.intp, types.intp
)


def _emit_switch(
    context: Any, builder: Any, names: Any, code: Any, arguments: Any, emit_default: Any
) -> None:
    """Emit a switch over `names`, each case a loop over the tile with the function inlined."""
    (fields, slots, length), vector = arguments, Vector(types.float64)
    integer = context.get_value_type(types.intp)

    def get_slot_pointer(column: int) -> Any:
        slot = builder.load(builder.gep(fields, [integer(column)]))
        first = builder.gep(slots, [builder.mul(slot, integer(TILE_SIZE))])
        return builder.bitcast(first, context.get_value_type(vector).as_pointer())

    default_block, exit_block = builder.append_basic_block(), builder.append_basic_block()
    n_vectors = builder.udiv(length, integer(LANES))
    switch = builder.switch(code, default_block)
    for name in names:
        operator, case = OPERATORS[name], builder.append_basic_block()
        switch.add_case(integer(BUILTIN_OPCODES[name]), case)
        builder.position_at_end(case)
        target = get_slot_pointer(TARGET)
        sources = [get_slot_pointer(INPUTS + index) for index in range(operator.arity)]
        with cgutils.for_range(builder, n_vectors) as loop:
            inputs = [builder.load(builder.gep(s, [loop.index]), align=8) for s in sources]
            signature = vector(*[vector] * operator.arity)
            result = context.compile_internal(builder, operator.function, signature, inputs)
            builder.store(result, builder.gep(target, [loop.index]), align=8)
        builder.branch(exit_block)
    builder.position_at_end(default_block)
    emit_default()
    builder.branch(exit_block)
    builder.position_at_end(exit_block)


@intrinsic
def apply_operator(_: Any, steps: Any, step: Any, slots: Any, length: Any) -> Any:
    """Run the operator of `steps[step]` on `length` rows."""

    def generate_code(context: Any, builder: Any, _: Any, args: Any) -> None:
        integer = context.get_value_type(types.intp)
        first_step = context.make_array(steps)(context, builder, args[0]).data
        fields = builder.gep(first_step, [builder.mul(args[1], integer(WIDTH))])
        arguments = [fields, context.make_array(slots)(context, builder, args[2]).data, args[3]]
        code = builder.load(fields)

        def call_tile_function() -> None:
            values = [*arguments, integer(TILE_SIZE)]
            pointer = ir.FunctionType(ir.VoidType(), [each.type for each in values]).as_pointer()
            address = builder.lshr(code, integer(ADDRESS_SHIFT))
            builder.call(builder.inttoptr(address, pointer), values)

        _emit_switch(context, builder, DEFAULT_PRIMITIVES, code, arguments, call_tile_function)

    return types.void(steps, types.intp, slots, types.intp), generate_code


@intrinsic
def _apply_optional_operator(_: Any, code: Any, fields: Any, slots: Any, length: Any) -> Any:
    def generate_code(context: Any, builder: Any, _: Any, args: Any) -> None:
        names = [name for name in OPERATORS if name not in DEFAULT_PRIMITIVES]
        _emit_switch(context, builder, names, args[0], args[1:], lambda: None)

    return types.void(types.intp, fields, slots, types.intp), generate_code


def _run_optional_operator(fields: Any, slots: Any, length: int, _: int) -> None:
    _apply_optional_operator(fields[CODE] & (1 << ADDRESS_SHIFT) - 1, fields, slots, length)


@cache
def compile_optional_operators() -> Any:
    """Compile the one tile function of all built-in operators that are not defaults."""
    import gpumap.compiled.elementary_functions  # noqa: F401

    return compile_callback(_run_optional_operator, _SIGNATURE)


@cache
def compile_scalar_function(name: str, function: Callable[..., float], arity: int) -> Any:
    """Compile the tile function of a user's primitive."""
    is_python = hasattr(function, "__code__")
    scalar: Any = numba.njit(error_model="numpy")(function) if is_python else function
    second, third, fourth, fifth = (INPUTS + min(index, arity - 1) for index in range(1, 5))

    def run_tile(fields: Any, slots: Any, length: int, stride: int) -> None:
        a, b, c = fields[INPUTS] * stride, fields[second] * stride, fields[third] * stride
        d, e, target = fields[fourth] * stride, fields[fifth] * stride, fields[TARGET] * stride
        for row in range(length):
            inputs = slots[a + row], slots[b + row], slots[c + row], slots[d + row], slots[e + row]
            # An exception cannot propagate through the kernel.
            try:
                slots[target + row] = scalar(*inputs[:arity])
            except Exception:
                slots[target + row] = np.nan

    try:
        return numba.cfunc(_SIGNATURE, error_model="numpy")(run_tile)
    except Exception as error:  # numba's errors have no common base class
        raise ValueError(
            f"numba cannot compile the primitive {name!r} as a function from {arity} floats to a "
            "float. It may use math, NumPy's scalar functions, and functions with @numba.njit.\n"
            f"{error}"
        ) from None


def apply_scalar_function(name: str, function: Callable[..., float], *inputs: Any) -> Any:
    """Apply a user's primitive to broadcast arrays, with the same results as in the kernels."""
    slots = np.array(np.broadcast_arrays(*inputs), np.float64, order="C")
    fields, size = np.array([0, *range(WIDTH - 2), 0], np.int64), slots[0].size
    run_tile = compile_scalar_function(name, function, len(inputs)).ctypes
    pointers = (
        array.ctypes.data_as(pointer)
        for array, pointer in zip((fields, slots), run_tile.argtypes, strict=False)
    )
    run_tile(*pointers, size, size)
    return slots[0]
