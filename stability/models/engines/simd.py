"""What numba cannot say in Python: products held in vector registers, and flushing denormals.

On 32 × 64 matrices a general BLAS can spend longer packing its operands than multiplying them,
and both its speed and its rounding depend on the build.

numba's cache watches only a function's own file. After editing this one or ``kernel.py``, delete
``__pycache__`` here and in ``notebooks/study/learners``.
"""

import platform
from collections.abc import Callable, Sequence

import numpy as np
from llvmlite import binding, ir
from numba import config, njit, types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

#: Rows that are read as vectors (all but those of `matmul`'s ``a``) come in multiples of this.
ROW_MULTIPLE = 64

_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
_HAS_AVX512 = _IS_X86 and not config.CPU_NAME and binding.get_host_cpu_features().get("avx512f")
# A 4-row tile must fit in half of the vector registers. Its width does not change the result.
_TILE_ROWS, _TILE_WIDTH = 4, 64 if _HAS_AVX512 else 16
_DOT_WIDTH = 16
_INT32 = ir.IntType(32)
_FLUSH_BITS = 0x8040  # flush-to-zero and denormals-are-zero in the MXCSR register


class _Emitter:
    """Writes LLVM instructions for vectors of float32, reading an intrinsic's array arguments."""

    def __init__(
        self,
        width: int,
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        args: Sequence[ir.Value],
    ) -> None:
        self.context, self.builder, self.kinds, self.args = context, builder, signature.args, args
        self.vector = ir.VectorType(ir.FloatType(), width)

    def array(self, position: int) -> ir.Value:
        make = self.context.make_array(self.kinds[position])
        return make(self.context, self.builder, self.args[position])

    def length(self, position: int, axis: int) -> ir.Value:
        return self.builder.extract_value(self.array(position).shape, axis)

    def address(self, position: int, *index: ir.Value) -> ir.Value:
        kind, array = self.kinds[position], self.array(position)
        return cgutils.get_item_pointer(self.context, self.builder, kind, array, index)

    def vector_address(self, position: int, *index: ir.Value) -> ir.Value:
        return self.builder.bitcast(self.address(position, *index), self.vector.as_pointer())

    def load(self, position: int, *index: ir.Value) -> ir.Value:
        return self.builder.load(self.vector_address(position, *index), align=4)

    def shuffle(self, vector: ir.Value, lanes: Sequence[int]) -> ir.Value:
        order = ir.VectorType(_INT32, len(lanes))(list(lanes))
        return self.builder.shuffle_vector(vector, vector, order)

    def add_product(self, total: ir.Value, a: ir.Value, b: ir.Value) -> None:
        kind, name = ir.FunctionType(self.vector, [self.vector] * 3), "llvm.fmuladd.v{}f32"
        fma = cgutils.get_or_insert_function(
            self.builder.module, kind, name.format(self.vector.count)
        )
        self.builder.store(self.builder.call(fma, [a, b, self.builder.load(total)]), total)


def _tile_product(n_rows: int) -> Callable[..., None]:
    """Compile ``out[i:i+n_rows, j:j+w] = bias[j:j+w] + a[i:i+n_rows] @ b[:, j:j+w]``."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> None:
        emit = _Emitter(_TILE_WIDTH, context, builder, signature, args)
        (out, a, b, bias), (i, j) = range(4), args[4:]
        rows = [builder.add(i, i.type(offset)) for offset in range(n_rows)]
        sums = [cgutils.alloca_once_value(builder, emit.load(bias, j)) for _ in rows]
        with cgutils.for_range(builder, emit.length(b, 0)) as loop:
            b_row = emit.load(b, loop.index, j)
            for row, total in zip(rows, sums, strict=True):
                entry = builder.load(emit.address(a, row, loop.index))
                in_first_lane = builder.insert_element(emit.vector(None), entry, _INT32(0))
                emit.add_product(total, emit.shuffle(in_first_lane, [0] * _TILE_WIDTH), b_row)
        for row, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), emit.vector_address(out, row, j), align=4)

    @intrinsic
    def tile(
        _: object,
        out: types.Type,
        a: types.Type,
        b: types.Type,
        bias: types.Type,
        i: types.Type,
        j: types.Type,
    ) -> tuple[Signature, Callable]:
        return types.void(out, a, b, bias, types.intp, types.intp), generate

    return tile


_full_tile, _one_row_tile = _tile_product(_TILE_ROWS), _tile_product(1)


def cached_njit(**options: ir.Value) -> Callable[[Callable], Callable]:
    """Compile a function, and keep the result on disk if numba finds a folder that it may write."""

    def compile_(function: Callable) -> Callable:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:
            return njit(**options)(function)

    return compile_


@cached_njit()
def matmul(out: np.ndarray, a: np.ndarray, b: np.ndarray, bias: np.ndarray) -> None:
    """Set ``out = a @ b + bias`` in float32. Only ``a`` may be strided; nothing is checked."""
    n_rows, n_columns = out.shape
    n_tiled = n_rows - n_rows % _TILE_ROWS
    for j in range(0, n_columns, _TILE_WIDTH):
        for i in range(0, n_tiled, _TILE_ROWS):
            _full_tile(out, a, b, bias, i, j)
        for i in range(n_tiled, n_rows):
            _one_row_tile(out, a, b, bias, i, j)


@intrinsic
def row_dot(
    _: object, a: types.Type, i: types.Type, b: types.Type, k: types.Type
) -> tuple[Signature, Callable]:
    """Return ``a[i] @ b[k]``, summed in one fixed order whatever the processor's vector width."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        emit = _Emitter(_DOT_WIDTH, context, builder, signature, args)
        total, whole = cgutils.alloca_once_value(builder, emit.vector(None)), args[1].type
        with cgutils.for_range_slice(builder, whole(0), emit.length(0, 1), whole(_DOT_WIDTH)) as at:
            emit.add_product(total, emit.load(0, args[1], at[0]), emit.load(2, args[3], at[0]))
        lanes = builder.load(total)
        while half := lanes.type.count // 2:
            low, high = (emit.shuffle(lanes, range(at, at + half)) for at in (0, half))
            lanes = builder.fadd(low, high)
        return builder.extract_element(lanes, _INT32(0))

    return types.float32(a, types.intp, b, types.intp), generate


def _access_mxcsr(builder: ir.IRBuilder, instruction: str, slot: ir.Value) -> None:
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.sse.{instruction}")
    builder.call(function, [builder.bitcast(slot, cgutils.voidptr_t)])


@intrinsic
def swap_flush_bits(_: object, bits: types.Type) -> tuple[Signature, Callable]:
    """Set this thread's denormal handling, and return the previous setting. x86 only.

    Strong decay drives weights below 1e-38, where x86 arithmetic can be many times slower.
    Pass -1 to treat such values as zero, and the returned value to undo that.
    """

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        if not _IS_X86:
            return args[0]
        slot = cgutils.alloca_once(builder, _INT32)
        _access_mxcsr(builder, "stmxcsr", slot)
        previous = builder.load(slot)
        kept = builder.and_(previous, _INT32(~_FLUSH_BITS))
        builder.store(builder.or_(kept, builder.and_(args[0], _INT32(_FLUSH_BITS))), slot)
        _access_mxcsr(builder, "ldmxcsr", slot)
        return previous

    return types.int32(types.int32), generate
