"""How the loops are compiled, and how they read bytes."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])
Array = NDArray[Any]

# The callers make all arrays. Counting references to them would treble the time of the JSON scan.
_compile = partial(numba.njit, _nrt=False, error_model="numpy")


def loop(function: Function) -> Function:
    """Runs without Python's lock. Nothing checks its indices, so it must."""
    try:
        return cast(Function, _compile(function, nogil=True, cache=True))
    except RuntimeError:  # there is no folder to keep it in
        return cast(Function, _compile(function, nogil=True))


def step(function: Function) -> Function:
    """A part of a loop. It must stand in the loop's file, whose date decides when that is compiled again."""
    return cast(Function, _compile(function, forceinline=True, no_cpython_wrapper=True))


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def _trailing_zeros(_context: Any, word: Any) -> Any:
    def code(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(numba.boolean, False))

    return numba.int64(word), code


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_context: Any, address: Any) -> Any:
    def code(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        pointer = builder.inttoptr(arguments[0], context.get_value_type(numba.types.voidptr))
        how = [context.get_constant(numba.int32, value) for value in (1, 3, 1)]  # to write, keep close, data
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, *(value.type for value in how)])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind), [pointer, *how])

    return numba.void(address), code


prefetch: Callable[[np.uint64], None] = _prefetch
trailing_zeros: Callable[[np.uint64], int] = _trailing_zeros  # 64 for 0


def words_of(data: Array) -> Array:
    """The eight bytes that start at each place but the last seven."""
    return np.ndarray((max(len(data) - 7, 0),), "<u8", data, 0, (1,))
