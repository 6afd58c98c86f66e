"""Arrow arrays built directly from buffers; `pyarrow.array` is slower and imports pandas."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_ARROW_TYPES = {np.dtype(name): pa.type_for_alias(name) for name in ("i1", "i2", "i4", "i8", "f8")}


def wrap_numbers(values: NDArray, valid: NDArray[np.bool_] | None = None) -> pa.Array:
    """Return a zero-copy Arrow view of a NumPy array.

    Args:
        values: A contiguous 1-D array of signed integers or `float64`.
        valid: False where the result is null; by default no value is null.
    """
    buffers = [None if valid is None else _pack_bits(valid), pa.py_buffer(values)]
    return pa.Array.from_buffers(_ARROW_TYPES[values.dtype], len(values), buffers)


def wrap_booleans(values: NDArray[np.bool_]) -> pa.Array:
    """Return the 1-D `values` as a boolean array without nulls."""
    return pa.Array.from_buffers(pa.bool_(), len(values), [None, _pack_bits(values)])


def wrap_strings(values: Sequence[str]) -> pa.Array:
    """Return `values` as a string array without nulls."""
    encoded = [value.encode() for value in values]
    offsets = np.fromiter(accumulate(map(len, encoded), initial=0), np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(values), buffers)


def wrap_labels(
    indices: NDArray, names: pa.Array, valid: NDArray[np.bool_] | None = None
) -> pa.Array:
    """Return a dictionary array of type `schemas.LABEL`.

    Args:
        indices: Indices into `names`, which are not bounds-checked.
        names: The dictionary, a string array.
        valid: False where the result is null; by default no value is null.
    """
    index_array = wrap_numbers(indices.astype(np.int16, copy=False), valid)
    return pa.DictionaryArray.from_arrays(index_array, names, safe=False)


def _pack_bits(values: NDArray[np.bool_]) -> pa.Buffer:
    return pa.py_buffer(np.packbits(values, bitorder="little"))
