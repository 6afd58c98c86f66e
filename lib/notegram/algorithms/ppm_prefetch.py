"""A hint that makes the CPU load part of an array into its cache, without waiting for it."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray


def _type_prefetch(_: Any, array: Any, row: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0])
        offset = builder.mul(arguments[1], builder.extract_value(data.strides, 0))
        address = builder.gep(builder.bitcast(data.data, cgutils.voidptr_t), [offset])
        flags = [cgutils.int32_t(value) for value in (0, 3, 1)]  # read, all cache levels, data
        function_type = cgutils.ir.FunctionType(
            cgutils.ir.VoidType(), [address.type, *(flag.type for flag in flags)]
        )
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], function_type)
        builder.call(function, [address, *flags])

    return types.void(array, types.int64), generate_code


prefetch_row = cast(Callable[[NDArray[np.uint32], int], None], intrinsic(_type_prefetch))
"""Start loading a row of an array, which may be out of range. Only kernels can call it."""
