"""Operations on runs: contiguous slices of a flat array, given by their lengths."""

import numpy as np

from notegram.array_types import IntArray


def get_run_offsets(lengths: IntArray) -> IntArray:
    """Return the start index of each run.

    >>> get_run_offsets(np.array([2, 0, 3])).tolist()
    [0, 2, 2]
    """
    return lengths.cumsum() - lengths


def reduce_runs(ufunc: np.ufunc, values: np.ndarray, lengths: IntArray) -> np.ndarray:
    """Reduce each run of `values` with `ufunc`; an empty run gives 0.

    >>> reduce_runs(np.add, np.array([1, 2, 4]), np.array([2, 0, 1])).tolist()
    [3, 0, 4]
    """
    result = np.zeros(len(lengths), values.dtype)
    is_nonempty = lengths > 0
    result[is_nonempty] = ufunc.reduceat(values, get_run_offsets(lengths)[is_nonempty])
    return result


def get_run_maxima(values: IntArray, lengths: IntArray) -> IntArray:
    """Return the maximum of each run of the non-negative `values`; an empty run gives 0."""
    if len(lengths) == 1:  # fast path: most files hold one work
        return values.max(initial=0, keepdims=True)
    return reduce_runs(np.maximum, values, lengths)


def find_run_starts(values: np.ndarray) -> IntArray:
    """Return the start index of each run of equal `values`.

    >>> find_run_starts(np.array([7, 7, 3, 7])).tolist()
    [0, 2, 3]
    """
    is_start = np.ones(len(values), np.bool_)
    np.not_equal(values[1:], values[:-1], out=is_start[1:])
    return is_start.nonzero()[0]
