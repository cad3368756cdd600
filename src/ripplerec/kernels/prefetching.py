"""Ask the processor for memory before a loop needs it.

A history's rows lie all over a large matrix, and waiting for one takes longer than reading it.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LINE = 64  # bytes
MOST = 1024  # bytes. Along a longer run, the processor looks ahead by itself.
AHEAD = 3  # rows


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, start: Any, stop: Any) -> Any:
    """In a kernel, start loading `array.flat[start:stop]`. It has no other effect."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        parts = context.make_array(array)(context, builder, arguments[0])
        first, last = (builder.mul(index, parts.itemsize) for index in arguments[1:])
        bound, flag = builder.add(first, first.type(MOST)), ir.IntType(32)
        last = builder.select(builder.icmp_signed("<", last, bound), last, bound)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        load = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        data = builder.bitcast(parts.data, cgutils.voidptr_t)
        with cgutils.for_range_slice(builder, first, last, first.type(LINE)) as (offset, _):
            # To read, into every level of the cache, as data.
            builder.call(load, [builder.gep(data, [offset]), flag(0), flag(3), flag(1)])

    return types.void(array, types.intp, types.intp), generate
