"""PPM measures for a large alphabet, without visiting every symbol.

Symbols that follow no context of order 1 or more have a probability that depends only on their
two order-0 counts. They are grouped by that pair, and each group is evaluated once.
"""

import math
from typing import NamedTuple

import numpy as np

from notegram.algorithms.context_tree import (
    COUNT,
    EXCLUDED_COUNT,
    ContextTree,
    advance_position,
)
from notegram.algorithms.jit import compile_helper, compile_kernel, to_int64
from notegram.algorithms.ppm_smoothing import (
    FollowerCounts,
    Interpolation,
    StoreSettings,
    Workspace,
    get_uniform_probability,
    interpolate_orders,
    weigh_order,
)
from notegram.array_types import FloatArray, IntArray

MIN_WEIGHT = 1e-300
"""The weight of a store when the other has no entropy, as with an alphabet of one symbol."""

_SIZE = 2  # the column of `_Groups.rows` after the two counts


class _Groups(NamedTuple):
    rows: IntArray
    """Shape (symbol_count + 1, 3): the long-term count, the short-term count and the size."""
    indices: IntArray
    """Shape (symbol_count,): each symbol's row."""
    count_columns: IntArray
    """Shape (2,): the edge column with each store's order-0 count."""


def compute_sparse_measures(
    tree: ContextTree,
    stores: tuple[StoreSettings, StoreSettings],
    learns: bool,
    bias: float,
    positions: slice,
    workspace: Workspace,
) -> FloatArray:
    """Predict the notes at `positions`, which are whole lines, and count each after.

    The parameters are those of `predict_positions`; `bias` weights the two stores.

    Returns:
        Shape (3, 2, note_count), in nats: the information content and the entropy under the
        combined, the long-term and the short-term distribution.
    """
    columns = [
        (EXCLUDED_COUNT if settings.update_exclusion else COUNT) + store
        for store, settings in enumerate(stores)
    ]
    counts, indices, sizes = np.unique(
        tree.edges[: tree.symbol_count, columns[0]], return_inverse=True, return_counts=True
    )
    rows = np.zeros((tree.symbol_count + 1, 3), np.int64)
    rows[: len(counts), 0], rows[: len(counts), _SIZE] = counts, sizes
    groups = _Groups(rows, indices, np.array(columns))
    start, stop = positions.start, positions.stop
    measures = np.empty((3, 2, np.count_nonzero(tree.symbols[positions] != tree.symbol_count)))
    _fill_measures(tree, stores, learns, bias, start, stop, workspace, groups, measures)
    return measures


@compile_kernel
def _fill_measures(
    tree: ContextTree,
    stores: tuple[StoreSettings, StoreSettings],
    learns: bool,
    bias: float,
    start: int,
    stop: int,
    workspace: Workspace,
    groups: _Groups,
    measures: FloatArray,
) -> None:
    """Fill `measures`, shape (3, 2, note_count), as `compute_sparse_measures` describes."""
    symbol_count = tree.symbol_count
    is_possible = np.arange(symbol_count + 1) < symbol_count
    higher_orders = np.zeros((2, symbol_count))
    listed_symbols, is_listed = np.empty(symbol_count, np.int64), np.zeros(symbol_count, np.bool_)
    entries, sizes = np.empty((2, 2 * symbol_count + 1)), np.empty(2 * symbol_count + 1, np.int64)
    states, new_counts = [Interpolation(1.0, 0.0, 0)] * 2, np.empty((2, 2), np.int64)
    group_count, note, line_start = to_int64(groups.indices.max()) + 1, 0, start
    for position in range(start, stop):
        symbol = to_int64(tree.symbols[position])
        if symbol != symbol_count:
            listed_symbols[0], is_listed[symbol], listed_count = symbol, True, 1
            for store in range(2):
                output = higher_orders[store]
                states[store] = interpolate_orders(
                    tree, store, stores[store], position, 1, is_possible, workspace, output
                )
                new_counts[store, 0], new_counts[store, 1] = 0, -states[store].type_count
                for index in range(states[store].type_count):
                    follower = workspace.followers[index, 0]
                    new_counts[store, 0] -= groups.rows[groups.indices[follower], store]
                    if not is_listed[follower]:
                        listed_symbols[listed_count], is_listed[follower] = follower, True
                        listed_count += 1
            for store in range(2):
                counts = _sum_groups(groups.rows[:group_count], store, new_counts[store])
                weight, state = weigh_order(stores[store], counts, states[store])
                uniform = get_uniform_probability(stores[store], state, symbol_count)
                scale = 1 / (state.total + uniform * symbol_count)
                for group in range(group_count):
                    count = max(groups.rows[group, store] - stores[store].escape.discount, 0.0)
                    entries[store, listed_count + group] = (weight * count + uniform) * scale
                    sizes[listed_count + group] = groups.rows[group, _SIZE]
                for index in range(listed_count):
                    follower = listed_symbols[index]
                    group_entry = listed_count + groups.indices[follower]
                    entries[store, index] = entries[store, group_entry]
                    entries[store, index] += higher_orders[store, follower] * scale
                    sizes[index], sizes[group_entry] = 1, sizes[group_entry] - 1
                    higher_orders[store, follower], is_listed[follower] = 0.0, False
            _measure_entries(entries, sizes[: listed_count + group_count], bias, measures, note)
            note += 1
        advance_position(tree, position, learns)
        for changed in range(line_start if tree.ends_line[position] else position, position + 1):
            if tree.symbols[changed] != symbol_count:
                group_count = _regroup_symbol(tree, groups, group_count, tree.symbols[changed])
        line_start = position + 1 if tree.ends_line[position] else line_start


@compile_helper
def _sum_groups(rows: IntArray, store: int, excluded: IntArray) -> FollowerCounts:
    """Return the order-0 sums. `excluded` holds the negated tokens and types of order 1."""
    token_count = type_count = singleton_count = 0
    for group in range(len(rows)):
        count, size = rows[group, store], rows[group, _SIZE]
        token_count, type_count = token_count + count * size, type_count + (count > 0) * size
        singleton_count += (count == 1) * size
    new_token_count, new_type_count = token_count + excluded[0], type_count + excluded[1]
    return FollowerCounts(token_count, type_count, singleton_count, new_token_count, new_type_count)


@compile_helper
def _regroup_symbol(tree: ContextTree, groups: _Groups, group_count: int, symbol: int) -> int:
    """Move `symbol` to the group of its current counts, and return the number of rows in use."""
    rows = groups.rows
    long_count = tree.edges[symbol, groups.count_columns[0]]
    short_count = tree.edges[symbol, groups.count_columns[1]]
    rows[groups.indices[symbol], _SIZE] -= 1
    target = group_count
    for group in range(group_count):
        if not rows[group, _SIZE]:
            target = min(target, group)
        elif rows[group, 0] == long_count and rows[group, 1] == short_count:
            target = group
            break
    rows[target, 0], rows[target, 1], groups.indices[symbol] = long_count, short_count, target
    rows[target, _SIZE] += 1
    group_count = max(group_count, target + 1)
    while not rows[group_count - 1, _SIZE]:
        group_count -= 1
    return group_count


@compile_helper
def _measure_entries(
    entries: FloatArray, sizes: IntArray, bias: float, measures: FloatArray, note: int
) -> None:
    """Fill `measures[:, :, note]`, and overwrite `entries` with their logarithms.

    `entries[store, i]` is the probability of each of `sizes[i]` symbols; entry 0 is the note's.
    """
    for store in range(2):
        entropy = 0.0
        for index in range(len(sizes)):
            probability = entries[store, index]
            entries[store, index] = math.log(probability)
            entropy -= sizes[index] * probability * entries[store, index]
        measures[1 + store, 0, note], measures[1 + store, 1, note] = -entries[store, 0], entropy
    long_weight = max(measures[2, 1, note] ** bias, MIN_WEIGHT)
    long_weight /= long_weight + max(measures[1, 1, note] ** bias, MIN_WEIGHT)
    total = weighted_sum = log = 0.0
    for index in range(len(sizes) - 1, -1, -1):
        log = long_weight * entries[0, index] + (1 - long_weight) * entries[1, index]
        mass = sizes[index] * math.exp(log)
        total, weighted_sum = total + mass, weighted_sum + mass * log
    measures[0, 0, note] = math.log(total) - log
    measures[0, 1, note] = math.log(total) - weighted_sum / total
