"""A tree of the contexts of a set of melodies, with counts that can be added and removed.

The shape of the tree is built once, from training and scored melodies alike, and carries no
information by itself: a prediction reads only non-zero counts. Cross-validation removes a fold's
counts instead of retraining, and learning a note increments counts without allocating.

A node stands for the contexts that occur at exactly the same two or more positions; its parent
holds their next shorter suffix. An edge of a node is one symbol that follows those contexts.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from notegram.algorithms.jit import compile_inline, compile_kernel, to_int64
from notegram.algorithms.ppm_prefetch import prefetch_row
from notegram.array_types import BoolArray, IntArray

UInt32Array = NDArray[np.uint32]
"""Unsigned indices save numba the check for a negative index."""

ROOT = 0
LONG_TERM, SHORT_TERM = range(2)
"""The stores, each of which has its own counts."""

# Columns of `nodes`. TYPE_COUNT + store is the number of edges with a non-zero count.
PARENT, LENGTH, FIRST_EDGE, END_EDGE, TYPE_COUNT = range(5)
# Columns of `edges`. COUNT + store is the full count, EXCLUDED_COUNT + store the update-excluded.
SYMBOL, PARENT_EDGE, COUNT, EXCLUDED_COUNT = 0, 1, 2, 4
_COLUMN_COUNT = 6
_PREFETCH_DEPTH = 4


class MelodyLayout(NamedTuple):
    """How concatenated notes divide into melodies. No context crosses a melody's start."""

    offsets: IntArray
    """Shape (melody_count + 1,): the index of each melody's first note."""
    ends_line: BoolArray
    """Shape (melody_count,): whether the short-term store is cleared after each melody."""


class ContextTree(NamedTuple):
    """A position is a note that has a symbol, or the end marker that follows each melody."""

    nodes: UInt32Array
    edges: UInt32Array
    symbols: UInt32Array
    """Shape (position_count,). The end marker's symbol is `symbol_count`."""
    position_nodes: UInt32Array
    """Shape (position_count,): the node of the longest context that also occurs elsewhere."""
    position_edges: UInt32Array
    """Shape (position_count,): that node's edge for the position's symbol."""
    ends_line: BoolArray
    """Shape (position_count,): true at the end marker of a line's last melody."""
    symbol_count: int


def build_context_tree(
    symbols: IntArray,
    symbol_count: int,
    layout: MelodyLayout,
    max_length: int,
    contexts: IntArray | None = None,
) -> ContextTree:
    """Return the tree of `symbols`, with all counts zero.

    Note i, if it is in melody m, is at position i + m. Edge s is the root's edge for symbol s.

    Args:
        symbols: Shape (note_count,), non-negative: what is predicted.
        symbol_count: An exclusive upper bound of `symbols`.
        layout: The melodies.
        max_length: The length of the longest context.
        contexts: Shape (note_count,), non-negative: what contexts consist of, if not `symbols`.
    """
    ends = layout.offsets[1:]
    marked_symbols = marked_contexts = np.insert(symbols.astype(np.uint32), ends, symbol_count)
    if contexts is not None:
        marked_contexts = np.insert(contexts.astype(np.uint32), ends, contexts.max() + 1)
    position_count = len(marked_symbols)
    ends_line = np.zeros(position_count, np.bool_)
    ends_line[ends + np.arange(len(ends))] = layout.ends_line
    tree = ContextTree(
        np.empty((position_count + 1, _COLUMN_COUNT), np.uint32),
        # Pages that the kernel does not write stay unmapped.
        np.empty((3 * position_count + symbol_count + 1, _COLUMN_COUNT), np.uint32),
        marked_symbols,
        np.empty(position_count, np.uint32),
        np.zeros(position_count, np.uint32),
        ends_line,
        symbol_count,
    )
    while not (sizes := _partition_positions(tree, marked_contexts, max_length))[0]:
        tree = tree._replace(edges=np.empty((2 * len(tree.edges), _COLUMN_COUNT), np.uint32))
    return tree._replace(nodes=tree.nodes[: sizes[0]], edges=tree.edges[: sizes[1]])


@compile_kernel
def _partition_positions(
    tree: ContextTree, contexts: UInt32Array, max_length: int
) -> tuple[int, int]:
    """Fill `tree` by a most-significant-digit radix sort of the positions on their history.

    `contexts` has shape (position_count,) and ends with an end marker, which index -1 reads as
    the start of the first melody. Returns the node and edge counts, or zeros if `edges` is full.
    """
    nodes, edges, end_marker = tree.nodes, tree.edges, contexts[-1]
    positions = np.empty(len(contexts), np.int32)
    for position in range(len(positions)):
        positions[position] = position
    buffer = np.empty(len(positions), np.int32)
    symbol_edges = np.empty(tree.symbol_count + 1, np.int64)
    for symbol in range(len(symbol_edges)):
        symbol_edges[symbol] = symbol
        _initialize_edge(edges, symbol, symbol, symbol)
    bucket_offsets, keys = np.zeros(end_marker + 1, np.int64), np.empty(end_marker + 1, np.uint32)
    stack = [(0, len(positions), 0, ROOT)]
    node_count, edge_count = 0, len(symbol_edges)
    while stack:
        start, stop, length, parent = stack.pop()
        if edge_count + stop - start > len(edges):
            return 0, 0
        node, first_edge, node_count = node_count, edge_count if node_count else 0, node_count + 1
        for index in range(start, stop):
            position = positions[index]
            symbol = to_int64(tree.symbols[position])
            if symbol_edges[symbol] < first_edge:
                symbol_edges[symbol] = edge_count
                _initialize_edge(edges, edge_count, symbol, to_int64(tree.position_edges[position]))
                edge_count += 1
            tree.position_nodes[position] = node
            tree.position_edges[position] = symbol_edges[symbol]

        key_count = 0
        while length < max_length:
            for index in range(start, stop):
                key = contexts[positions[index] - length - 1]
                if not bucket_offsets[key]:
                    keys[key_count], key_count = key, key_count + 1
                bucket_offsets[key] += 1
            if key_count > 1 or keys[0] == end_marker or node == ROOT:
                break
            bucket_offsets[keys[0]], key_count, length = 0, 0, length + 1  # path compression
        nodes[node, PARENT], nodes[node, LENGTH] = parent, length
        nodes[node, FIRST_EDGE], nodes[node, END_EDGE] = first_edge, edge_count
        nodes[node, TYPE_COUNT + LONG_TERM] = nodes[node, TYPE_COUNT + SHORT_TERM] = 0
        if not key_count:
            continue

        offset = start
        for index in range(key_count):
            size, bucket_offsets[keys[index]] = bucket_offsets[keys[index]], offset
            if size > 1 and keys[index] != end_marker:
                stack.append((offset, offset + size, length + 1, node))
            offset += size
        for index in range(start, stop):
            key = contexts[positions[index] - length - 1]
            buffer[bucket_offsets[key]] = positions[index]
            bucket_offsets[key] += 1
        for index in range(start, stop):
            positions[index] = buffer[index]
        for index in range(key_count):
            bucket_offsets[keys[index]] = 0
    return node_count, edge_count


@compile_inline
def _initialize_edge(edges: UInt32Array, edge: int, symbol: int, parent_edge: int) -> None:
    edges[edge, SYMBOL], edges[edge, PARENT_EDGE] = symbol, parent_edge
    for column in range(COUNT, _COLUMN_COUNT):
        edges[edge, column] = 0


@compile_inline
def update_position(tree: ContextTree, store: int, position: int, change: int) -> None:
    """Add `change`, which is 1 or -1, to the counts in `store` of the symbol at `position`."""
    nodes, edges = tree.nodes, tree.edges
    node, edge = tree.position_nodes[position], tree.position_edges[position]
    type_change = change
    while True:
        # An update-excluded count changes only if the longer context gained or lost the symbol.
        edges[edge, EXCLUDED_COUNT + store] += type_change
        type_change = change * (edges[edge, COUNT + store] == (change < 0))
        edges[edge, COUNT + store] += change
        nodes[node, TYPE_COUNT + store] += type_change
        if node == ROOT:
            return
        node, edge = nodes[node, PARENT], edges[edge, PARENT_EDGE]


@compile_inline
def prefetch_contexts(tree: ContextTree, position: int) -> None:
    """Start loading the longest contexts of the positions after `position`.

    A parent's index is known only once its child has arrived, so each level is requested one
    position later than the level below it.
    """
    if position + _PREFETCH_DEPTH >= len(tree.symbols):
        return
    for depth in range(_PREFETCH_DEPTH):
        ahead = position + _PREFETCH_DEPTH - depth
        node, edge = tree.position_nodes[ahead], tree.position_edges[ahead]
        for _ in range(depth):
            node, edge = tree.nodes[node, PARENT], tree.edges[edge, PARENT_EDGE]
        prefetch_row(tree.nodes, node)
        prefetch_row(tree.edges, edge)


@compile_kernel
def update_long_term(tree: ContextTree, start: int, stop: int, change: int) -> None:
    """Add `change`, which is 1 or -1, to the long-term counts of positions `start` to `stop`."""
    for position in range(start, stop):
        prefetch_contexts(tree, position)
        update_position(tree, to_int64(LONG_TERM), position, change)


@compile_inline
def advance_position(tree: ContextTree, position: int, learns: bool) -> None:
    """Count `position` in the short-term store, and also in the long-term store if `learns`.

    The end of a line clears the short-term store, which never counts an end marker.
    """
    if learns:
        update_position(tree, to_int64(LONG_TERM), position, to_int64(1))
    if tree.symbols[position] != tree.symbol_count:
        update_position(tree, to_int64(SHORT_TERM), position, to_int64(1))
    elif tree.ends_line[position]:
        earlier = position - 1
        while earlier >= 0 and not tree.ends_line[earlier]:
            if tree.symbols[earlier] != tree.symbol_count:
                update_position(tree, to_int64(SHORT_TERM), earlier, to_int64(-1))
            earlier -= 1


@compile_inline
def list_contexts(tree: ContextTree, position: int, path: UInt32Array) -> int:
    """Write the nodes of the contexts of `position` to `path`, longest first; return how many."""
    path[0], node_count = tree.position_nodes[position], 1
    while path[node_count - 1] != ROOT:
        path[node_count] = tree.nodes[path[node_count - 1], PARENT]
        node_count += 1
    return node_count


@compile_kernel
def count_visited_edges(tree: ContextTree) -> int:
    """Return the number of edges, outside the root, that predicting every position reads."""
    nodes, total = tree.nodes, 0
    path_sizes = np.zeros(len(nodes), np.int64)
    for node in range(1, len(nodes)):  # a parent precedes its children
        edge_count = to_int64(nodes[node, END_EDGE]) - nodes[node, FIRST_EDGE]
        path_sizes[node] = path_sizes[nodes[node, PARENT]] + edge_count
    for node in tree.position_nodes:
        total += path_sizes[node]
    return total
