"""The compiled loops of the distance engine.

A tile is one SIMD vector of points, laid out a dimension to a row. It meets `_GROUP` cells at a
time, and their running sums stay in registers. Numba vectorises only innermost loops, which would
keep those sums in memory, so the two inner steps are written as LLVM vector instructions. LLVM
splits a vector to suit the processor. Every lane does the same sums in the same order, so a
distance never depends on its batch.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from nonself.kernels.compiling import kernel

HAMMING = 0.0  # the order that counts the dimensions that differ

_VECTOR_BYTES = 64
_GROUP = 6  # twelve of the sixteen AVX2 registers


class _Lanes:
    """Emit instructions on vectors of one float type."""

    def __init__(self, context: Any, builder: Any, dtype: Any) -> None:
        self.builder = builder
        self.width = 8 * _VECTOR_BYTES // dtype.bitwidth
        self.type = ir.VectorType(context.get_value_type(dtype), self.width)
        self._suffix = f"v{self.width}f{dtype.bitwidth}"

    def constant(self, value: float) -> Any:
        return ir.Constant(self.type, [float(value)] * self.width)

    def repeat(self, scalar: Any) -> Any:
        empty = ir.Constant(ir.VectorType(scalar.type, self.width), None)
        first = ir.Constant(ir.VectorType(cgutils.int32_t, self.width), None)
        vector = self.builder.insert_element(empty, scalar, cgutils.int32_t(0))
        return self.builder.shuffle_vector(vector, empty, first)

    def load(self, array: Any, row: Any) -> Any:
        return self.builder.load(self._address(array, row), align=1)

    def store(self, array: Any, row: Any, vector: Any) -> None:
        self.builder.store(vector, self._address(array, row), align=1)

    def call(self, name: str, *vectors: Any) -> Any:
        signature = ir.FunctionType(self.type, [self.type] * len(vectors))
        name = f"llvm.{name}.{self._suffix}"
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, vectors)

    def less(self, left: Any, right: Any) -> Any:
        return self.builder.fcmp_ordered("<", left, right)

    def _address(self, array: Any, row: Any) -> Any:
        rows = ir.VectorType(array.data.type.pointee, self.width).as_pointer()
        row = cgutils.intp_t(row) if isinstance(row, int) else row
        return self.builder.gep(self.builder.bitcast(array.data, rows), [row])


def _unpack(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    return [
        context.make_array(kind)(context, builder, value)
        if isinstance(kind, types.Array)
        else value
        for kind, value in zip(signature.args, arguments, strict=True)
    ]


def _terms(lanes: _Lanes, order: Any) -> dict[float | None, Callable[[Any, Any], Any]]:
    """For each order, how one dimension's difference joins the sum. None is any other order."""
    build, zero, one = lanes.builder, lanes.constant(0), lanes.constant(1)

    def size(gap: Any) -> Any:
        return lanes.call("fabs", gap)

    return {
        2.0: lambda total, gap: lanes.call("fmuladd", gap, gap, total),
        1.0: lambda total, gap: build.fadd(total, size(gap)),
        3.0: lambda total, gap: lanes.call("fmuladd", build.fmul(gap, gap), size(gap), total),
        np.inf: lambda total, gap: build.select(lanes.less(total, size(gap)), size(gap), total),
        HAMMING: lambda total, gap: build.fadd(
            total, build.select(build.fcmp_unordered("!=", gap, zero), one, zero)
        ),
        None: lambda total, gap: build.fadd(
            total, lanes.call("pow", size(gap), lanes.repeat(order))
        ),
    }


@intrinsic
def _measure(_: Any, tile: Any, cells: Any, first: Any, order: Any, sums: Any) -> Any:
    """Fill `sums` for the group of cells from `first`. Rows past the last cell are infinite."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes = _Lanes(context, builder, signature.args[0].dtype)
        tile, cells, first, order, sums = _unpack(context, builder, signature, arguments)
        n_cells, n_dims = cgutils.unpack_tuple(builder, cells.shape)
        members = [builder.add(first, first.type(at)) for at in range(_GROUP)]
        exist = [builder.icmp_signed("<", member, n_cells) for member in members]
        starts = [
            builder.gep(cells.data, [builder.mul(builder.select(real, member, first), n_dims)])
            for real, member in zip(exist, members, strict=True)
        ]
        totals = [cgutils.alloca_once_value(builder, lanes.constant(0)) for _ in members]
        done = builder.append_basic_block("done")
        for case, join in _terms(lanes, order).items():
            chosen = cgutils.true_bit
            if case is not None:
                chosen = builder.fcmp_ordered("==", order, order.type(case))
            with builder.if_then(chosen):
                with cgutils.for_range(builder, n_dims) as dim:
                    points = lanes.load(tile, dim.index)
                    for start, total in zip(starts, totals, strict=True):
                        cell = lanes.repeat(builder.load(builder.gep(start, [dim.index])))
                        builder.store(join(builder.load(total), builder.fsub(points, cell)), total)
                builder.branch(done)
        builder.unreachable()
        builder.position_at_end(done)
        for at, (real, total) in enumerate(zip(exist, totals, strict=True)):
            lanes.store(sums, at, builder.select(real, builder.load(total), lanes.constant(np.inf)))

    return types.void(tile, cells, types.intp, tile.dtype, sums), emit


@intrinsic
def _merge(_: Any, sums: Any, first: Any, best: Any, positions: Any) -> Any:
    """Insert a group's `sums` into each lane's sorted `best`. Of equals, the earlier leads."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes = _Lanes(context, builder, signature.args[0].dtype)
        sums, first, best, positions = _unpack(context, builder, signature, arguments)
        k = builder.extract_value(best.shape, 0)
        worst = lanes.load(best, builder.sub(k, k.type(1)))
        news = [lanes.load(sums, at) for at in range(_GROUP)]
        nearer = reduce(builder.or_, [lanes.less(new, worst) for new in news])
        some = builder.bitcast(nearer, ir.IntType(lanes.width))
        with builder.if_then(cgutils.is_true(builder, some)):
            numbers = [lanes.repeat(builder.add(first, first.type(at))) for at in range(_GROUP)]
            carried = [
                [cgutils.alloca_once_value(builder, vector) for vector in pair]
                for pair in zip(news, numbers, strict=True)
            ]
            with cgutils.for_range(builder, k) as slot:
                held = [lanes.load(best, slot.index), lanes.load(positions, slot.index)]
                for new, pair in zip(news, carried, strict=True):
                    swap = lanes.less(new, held[0])
                    for side, pointer in enumerate(pair):
                        moving = builder.load(pointer)
                        builder.store(builder.select(swap, held[side], moving), pointer)
                        held[side] = builder.select(swap, moving, held[side])
                lanes.store(best, slot.index, held[0])
                lanes.store(positions, slot.index, held[1])

    return types.void(sums, types.int32, best, positions), emit


@kernel
def _vectors(count: int, like: np.ndarray) -> np.ndarray:
    """Room for `count` vectors, aligned so that none straddles two cache lines."""
    width = _VECTOR_BYTES // like.itemsize
    room = np.zeros((count + 1) * width, dtype=like.dtype)
    skip = (_VECTOR_BYTES - np.intp(room.ctypes.data) % _VECTOR_BYTES) // like.itemsize
    return room[skip : skip + count * width].reshape(count, width)


@kernel
def _fill_tile(tile: np.ndarray, points: np.ndarray, start: int) -> int:
    used = min(tile.shape[1], len(points) - start)
    for lane in range(used):
        point = points[start + lane]
        for dim in range(len(point)):
            tile[dim, lane] = point[dim]
    return used


@kernel
def all_powers(points: np.ndarray, cells: np.ndarray, order: float, powers: np.ndarray) -> None:
    """Fill `powers` with every distance, before its root is taken. Here the cells are tiled."""
    tile, sums = _vectors(cells.shape[1], cells), _vectors(_GROUP, cells)
    for start in range(0, len(cells), tile.shape[1]):
        used = _fill_tile(tile, cells, start)
        for first in range(0, len(points), _GROUP):
            _measure(tile, points, first, order, sums)
            for at in range(min(_GROUP, len(points) - first)):
                for lane in range(used):
                    powers[np.uintp(first + at), np.uintp(start + lane)] = sums[at, lane]


@kernel
def least_powers(
    points: np.ndarray, cells: np.ndarray, order: float, powers: np.ndarray, found: np.ndarray
) -> None:
    """Fill `powers` with each point's least distances, unrooted, and `found` with their cells."""
    k = powers.shape[1]
    tile, sums = _vectors(cells.shape[1], cells), _vectors(_GROUP, cells)
    best = _vectors(k, cells)
    positions = np.empty(best.shape, dtype=np.int32)
    for start in range(0, len(points), tile.shape[1]):
        used = _fill_tile(tile, points, start)
        for slot in range(k):
            for lane in range(tile.shape[1]):
                best[slot, lane], positions[slot, lane] = np.inf if lane < used else -1, slot
        for first in range(0, len(cells), _GROUP):
            _measure(tile, cells, first, order, sums)
            _merge(sums, first, best, positions)
        for lane in range(used):
            for slot in range(k):
                powers[start + lane, slot] = best[slot, lane]
                found[start + lane, slot] = positions[slot, lane]
