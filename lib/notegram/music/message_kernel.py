"""The compiled form of `melody_network.gather_messages`, with SIMD instructions."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import types
from numba.core.cgutils import ir
from numba.extending import intrinsic

from notegram.algorithms.jit import compile_kernel
from notegram.array_types import IntArray
from notegram.music.note_graph import MESSAGE_SIZE, Float32Array, Int32Array

# A call omits the first parameter, the typing context, which numba's annotations do not express.
_define_intrinsic = cast(Callable[[Any], Callable[..., None]], intrinsic)


@_define_intrinsic
def combine_vectors(
    _: Any, output: Any, first: Any, first_scale: Any, second: Any, second_scale: Any
) -> Any:
    """In a kernel, write `first * first_scale + second * second_scale` to `output`.

    Each vector is a tuple `(matrix, row, column)`: `MESSAGE_SIZE` consecutive values of a
    C-contiguous float32 matrix. numba does not vectorise a loop that is this short.
    """
    vector_type = ir.VectorType(ir.FloatType(), MESSAGE_SIZE)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def get_pointer(index: int) -> Any:
            matrix, row, column = (builder.extract_value(arguments[index], i) for i in range(3))
            array = context.make_array(signature.args[index][0])(context, builder, matrix)
            offset = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
            return builder.bitcast(builder.gep(array.data, [offset]), vector_type.as_pointer())

        def load_scaled(index: int) -> Any:
            scales = vector_type(None)
            for lane in range(MESSAGE_SIZE):
                scales = builder.insert_element(scales, arguments[index + 1], ir.IntType(32)(lane))
            return builder.fmul(builder.load(get_pointer(index), align=4), scales)

        builder.store(builder.fadd(load_scaled(1), load_scaled(3)), get_pointer(0), align=4)

    vector = types.Tuple([types.float32[:, ::1], types.int64, types.int64])
    return types.void(vector, vector, types.float32, vector, types.float32), generate_code


@compile_kernel
def average_ranges(
    hidden: Float32Array,
    orders: IntArray,
    ranges: Int32Array,
    order_indices: IntArray,
    sums: Float32Array,
    result: Float32Array,
) -> None:
    """Fill `result`; `sums` is a buffer for prefix sums, whose first row is 0."""
    note_count, hidden_size = hidden.shape
    for index in range(len(orders)):
        column = index * MESSAGE_SIZE
        channel = column % hidden_size
        for rank in range(note_count):
            values = hidden, orders[index, rank], channel
            combine_vectors((sums, rank + 1, column), (sums, rank, column), 1, values, 1)
    for row in range(note_count):
        for channel in range(0, hidden_size, MESSAGE_SIZE):
            values = hidden, row, channel
            combine_vectors((result, row, channel), values, 1, values, 0)
        for index in range(len(ranges)):
            start, stop = np.int64(ranges[index, 0, row]), np.int64(ranges[index, 1, row])
            column, scale = order_indices[index] * MESSAGE_SIZE, 1 / (stop - start)
            output = result, row, hidden_size + index * MESSAGE_SIZE
            combine_vectors(output, (sums, stop, column), scale, (sums, start, column), -scale)
