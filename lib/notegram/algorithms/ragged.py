"""Ragged arrays: list `i` is `values[offsets[i]:offsets[i + 1]]`, as in Arrow."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from notegram.array_types import IntArray


def get_offsets(sizes: ArrayLike) -> IntArray:
    """Return the offsets, of shape (list_count + 1,), of lists with the given `sizes`.

    >>> get_offsets([2, 0, 3]).tolist()
    [0, 2, 2, 5]
    """
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def get_parent_indices(offsets: IntArray) -> IntArray:
    """Return the index of the list that contains each value, given the lists' `offsets`.

    >>> get_parent_indices(np.array([0, 2, 2, 5])).tolist()
    [0, 0, 2, 2, 2]
    """
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def concatenate_ranges(starts: IntArray, sizes: IntArray) -> IntArray:
    """Return the concatenation of `range(start, start + size)` over `starts` and `sizes`.

    >>> concatenate_ranges(np.array([7, 2]), np.array([2, 3])).tolist()
    [7, 8, 2, 3, 4]
    """
    offsets = get_offsets(sizes)
    return np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])


def count_values(values: IntArray, offsets: IntArray) -> tuple[IntArray, IntArray, IntArray]:
    """Count the non-negative `values` of each list.

    Returns:
        Each list's distinct values in ascending order, their counts, and the offsets of both.

    >>> [part.tolist() for part in count_values(np.array([3, 1, 3, 3]), np.array([0, 3, 4]))]
    [[1, 3, 3], [1, 2, 1], [0, 2, 3]]
    """
    base = values.max(initial=0) + 1
    keys, counts = np.unique(get_parent_indices(offsets) * base + values, return_counts=True)
    return keys % base, counts, np.searchsorted(keys, np.arange(len(offsets)) * base)


def batch_by_size[Item](
    items: Iterable[Item], get_size: Callable[[Item], int], min_batch_size: int
) -> Iterator[list[Item]]:
    """Yield batches of `items`, each ending once its sizes add up to `min_batch_size`.

    >>> list(batch_by_size(["do", "re", "sol", "la"], len, 3))
    [['do', 're'], ['sol'], ['la']]
    """
    batch, batch_size = [], 0
    for item in items:
        batch.append(item)
        batch_size += get_size(item)
        if batch_size >= min_batch_size:
            yield batch
            batch, batch_size = [], 0
    if batch:
        yield batch
