"""A segment tree over a suffix array, for range queries on the starts of its active suffixes.

`tree` has shape (2 * suffix_count, 2). Each node holds the minimum and the maximum start in its
subtree, and the leaf of a rank is node `suffix_count + rank`.
"""

from heapq import heappop, heappush

from notegram.algorithms.jit import compile_helper, compile_inline
from notegram.algorithms.suffix_array import Int32Array
from notegram.array_types import IntArray

_MIN, _MAX = 0, 1
_EMPTY_MIN, _EMPTY_MAX = 2**30, -1


@compile_helper
def build_segment_tree(tree: Int32Array, suffix_array: Int32Array) -> None:
    """Initialize `tree` with every suffix of `suffix_array` active."""
    suffix_count = len(suffix_array)
    for rank in range(suffix_count):
        tree[suffix_count + rank, _MIN] = tree[suffix_count + rank, _MAX] = suffix_array[rank]
    for node in range(suffix_count - 1, 0, -1):
        tree[node, _MIN] = min(tree[2 * node, _MIN], tree[2 * node + 1, _MIN])
        tree[node, _MAX] = max(tree[2 * node, _MAX], tree[2 * node + 1, _MAX])


@compile_inline
def set_active(tree: Int32Array, rank: int, start: int, is_active: bool) -> None:
    """Activate or deactivate the suffix that has this `rank` and `start`."""
    node = len(tree) // 2 + rank
    min_start, max_start = (start, start) if is_active else (_EMPTY_MIN, _EMPTY_MAX)
    while node and (tree[node, _MIN] != min_start or tree[node, _MAX] != max_start):
        tree[node, _MIN], tree[node, _MAX] = min_start, max_start
        min_start = min(min_start, tree[node ^ 1, _MIN])
        max_start = max(max_start, tree[node ^ 1, _MAX])
        node >>= 1


@compile_inline
def get_max_distance(tree: Int32Array, low: int, high: int) -> int:
    """Return max − min of the active starts with a rank in [low, high); negative if none."""
    min_start, max_start = _EMPTY_MIN, _EMPTY_MAX
    low, high = low + len(tree) // 2, high + len(tree) // 2
    while low < high:
        min_start = min(min_start, tree[low, _MIN], tree[high - 1, _MIN])
        max_start = max(max_start, tree[low, _MAX], tree[high - 1, _MAX])
        low, high = (low + 1) >> 1, high >> 1
    return max_start - min_start


@compile_helper
def collect_spaced_starts(
    tree: Int32Array, low: int, high: int, min_distance: int, heap: list[int], starts: IntArray
) -> int:
    """Select active starts with a rank in [low, high), greedily from the left; return their count.

    They are written to `starts` in ascending order, at least `min_distance` apart. Nodes are
    expanded in order of their minimum, using the empty list `heap`, and pruned by their maximum.
    """
    low, high = low + len(tree) // 2, high + len(tree) // 2
    while low < high:
        if low & 1:
            heappush(heap, _get_heap_key(tree, low))
        if high & 1:
            heappush(heap, _get_heap_key(tree, high - 1))
        low, high = (low + 1) >> 1, high >> 1
    count = min_start = 0
    while heap:
        node = heappop(heap) & 0xFFFFFFFF
        if min_start <= tree[node, _MIN] < _EMPTY_MIN:
            starts[count] = tree[node, _MIN]
            min_start = starts[count] + min_distance
            count += 1
        for child in range(2 * node, min(2 * node + 2, len(tree))):
            if tree[child, _MAX] >= min_start:
                heappush(heap, _get_heap_key(tree, child))
    return count


@compile_inline
def _get_heap_key(tree: Int32Array, node: int) -> int:
    return tree[node, _MIN] * 2**32 + node
