"""The compiled comparison of queries with the rows of some cells.

A tile holds `LANES` rows column by column, so ``tiles`` is float32 ``(n_tiles, n_columns, LANES)``.
Cell ``c`` has the tiles ``first_tile[c]:first_tile[c + 1]``, the last padded with infinity. A row's
slot is its position among the lanes of all tiles. Matches, as in `exact`, here name slots.
"""

from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from .._core.jit import inlined, lean_kernel

LANES = 64
NO_MATCH = int(np.float32(np.inf).view(np.int32)) << 32 | 0xFFFFFFFF  # slot -1, infinitely far
_lowest_set_bit: Any = trailing_zeros  # numba types it with a hidden first argument


@cast(Any, intrinsic)
def _compare(typing: Any, tile: Any, query: Any, reach: Any, out: Any) -> Any:
    """Return a bit for each row of a tile that is closer to `query` than `reach`.

    If any is, `out` gets all squared distances. It and `reach` hold float32 bits as int32.

    LLVM vectorizes only innermost loops, which would send the sums through memory at each column.
    Written as one wide vector, they stay in registers, whichever vector instructions a CPU has.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, integers = (
            ir.VectorType(ir.FloatType(), LANES),
            ir.VectorType(ir.IntType(32), LANES),
        )
        tile, query, out = (
            context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 1, 3)
        )

        def spread(value: Any) -> Any:
            empty = ir.VectorType(value.type, LANES)(None)
            first = builder.insert_element(empty, value, integers.element(0))
            return builder.shuffle_vector(first, empty, integers(None))

        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, query.nitems) as loop:
            start = builder.gep(tile.data, [builder.mul(loop.index, loop.index.type(LANES))])
            column = builder.load(builder.bitcast(start, vector.as_pointer()), align=4)
            gap = builder.fsub(column, spread(builder.load(builder.gep(query.data, [loop.index]))))
            square = builder.fmul(gap, gap, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), square, flags=["contract"]), total)
        bits = builder.bitcast(builder.load(total), integers)
        below = builder.icmp_signed("<", bits, spread(arguments[2]))
        closer = builder.bitcast(below, ir.IntType(LANES))
        with builder.if_then(cgutils.is_not_null(builder, closer), likely=False):
            builder.store(bits, builder.bitcast(out.data, integers.as_pointer()), align=4)
        return closer

    return types.uint64(tile, query, types.int32, out), emit


@lean_kernel
def visit_cells(
    tiles: np.ndarray,
    first_tile: np.ndarray,
    queries: np.ndarray,
    visitors: np.ndarray,
    first_visitor: np.ndarray,
    first_cell: int,
    matches: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Improve each query's sorted `matches` with the rows of the cells that it visits.

    The queries ``visitors[first_visitor[c]:first_visitor[c + 1]]`` visit cell ``c``. Going cell by
    cell keeps the tiles in the CPU's first cache.
    """
    n_cells = len(first_tile) - 1
    for step in range(n_cells):
        cell = (first_cell + step) % n_cells
        for q in visitors[first_visitor[cell] : first_visitor[cell + 1]]:
            best = matches[q]
            for t in range(first_tile[cell], first_tile[cell + 1]):
                closer = _compare(tiles[t], queries[q], np.int32(best[-1] >> 32), scratch)
                while closer:
                    lane = np.int64(_lowest_set_bit(closer))
                    closer &= closer - np.uint64(1)
                    _insert(best, np.int64(scratch[lane]) << 32 | t * LANES + lane)


@inlined
def _insert(best: np.ndarray, match: np.int64) -> None:
    """Put a match into a sorted list and drop the worst, without a branch to mispredict."""
    previous = match
    for i in range(len(best)):
        current = best[i]
        best[i] = min(current, max(previous, match))
        previous = current
