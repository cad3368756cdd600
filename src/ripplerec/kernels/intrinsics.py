"""Two instructions that Numba does not emit by itself. LLVM fits them to any processor."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LINE = 64  # bytes
MOST = 1024  # bytes. Along a longer run, the processor looks ahead by itself.
LANES = 8


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, start: Any, stop: Any) -> Any:
    """In a kernel, start loading `array.flat[start:stop]`, even past its end. It does no more."""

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


@intrinsic  # type: ignore[untyped-decorator]
def accumulate(_: Any, table: Any, row: Any, weights: Any, value: Any) -> Any:
    """Add the terms `weights * value` to a float32 row of LANES numbers, all at once.

    The first lane takes its term's square, and the second keeps its largest term.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        floats, lanes = (ir.VectorType(kind, LANES) for kind in (ir.FloatType(), ir.IntType(32)))

        def start(number: int) -> Any:
            parts = context.make_array(signature.args[number])(context, builder, arguments[number])
            return builder.bitcast(parts.data, floats.as_pointer())

        def with_lane(vector: Any, lane: int, other: Any) -> Any:
            picks = [place + LANES * (place == lane) for place in range(LANES)]
            return builder.shuffle_vector(vector, other, lanes(picks))

        one = builder.insert_element(floats(None), arguments[3], lanes.element(0))
        values = builder.shuffle_vector(one, one, lanes(None))
        terms = builder.fmul(builder.load(start(2), align=4), values)
        place = builder.gep(start(0), [arguments[1]])
        before = builder.load(place, align=4)
        sums = builder.fadd(before, builder.fmul(terms, with_lane(floats(1.0), 0, terms)))
        largest = builder.select(builder.fcmp_ordered(">", before, terms), before, terms)
        builder.store(with_lane(sums, 1, largest), place, align=4)

    return types.void(table, types.uintp, weights, types.float32), generate
