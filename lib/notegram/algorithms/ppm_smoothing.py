"""Interpolated PPM smoothing on a context tree. docs/surprisal.md has the formulas."""

from typing import NamedTuple

import numpy as np

from notegram.algorithms.context_tree import (
    COUNT,
    EXCLUDED_COUNT,
    FIRST_EDGE,
    LENGTH,
    ROOT,
    SYMBOL,
    TYPE_COUNT,
    ContextTree,
    UInt32Array,
    advance_position,
    list_contexts,
    prefetch_contexts,
)
from notegram.algorithms.jit import compile_inline, compile_kernel, to_int64
from notegram.array_types import BoolArray, FloatArray, IntArray

MAX_CONTEXT_LENGTH = 1024
"""Limits an unbounded model, whose cost on a periodic melody would otherwise be quadratic."""
UNBOUNDED = -1

_MIN_ESCAPE = 1e-200  # keeps every probability positive after hundreds of orders


class EscapeMethod(NamedTuple):
    """Each count is reduced by `discount`, and the escape count is linear in the followers."""

    discount: float
    constant: float
    per_type: float
    per_singleton: float


ESCAPE_METHODS = {
    "a": EscapeMethod(0.0, 1.0, 0.0, 0.0),
    "b": EscapeMethod(1.0, 0.0, 1.0, 0.0),
    "c": EscapeMethod(0.0, 0.0, 1.0, 0.0),
    "d": EscapeMethod(0.5, 0.0, 0.5, 0.0),
    "x": EscapeMethod(0.0, 1.0, 0.0, 1.0),
}


class StoreSettings(NamedTuple):
    """The PPM variant of the long-term or the short-term store."""

    order_bound: int
    """`UNBOUNDED` selects PPM*."""
    escape: EscapeMethod
    update_exclusion: bool
    exclusion: bool

    @property
    def max_context_length(self) -> int:
        """The depth of tree that it reads. Update exclusion looks one order past the bound."""
        if self.order_bound == UNBOUNDED:
            return MAX_CONTEXT_LENGTH
        return self.order_bound + self.update_exclusion


class Interpolation(NamedTuple):
    """The state of a distribution after the higher orders have been added."""

    escape: float
    total: float
    type_count: int
    """The number of followers of the last order that was added."""


class FollowerCounts(NamedTuple):
    """Sums over the followers of one context. A new follower follows no longer context."""

    token_count: int
    type_count: int
    singleton_count: int
    new_token_count: int
    new_type_count: int


class Workspace(NamedTuple):
    """Buffers that are reused for every note."""

    path: UInt32Array
    """Shape (MAX_CONTEXT_LENGTH + 2,): the output of `list_contexts`."""
    followers: UInt32Array
    """Shape (symbol_count + 1, 2): the symbol and count of each follower of the last order."""
    visits: IntArray
    """Shape (symbol_count + 1,): the ID of the last prediction in which a symbol was a follower."""


def create_workspace(tree: ContextTree) -> Workspace:
    """Return buffers for predicting each position of `tree` at most once."""
    return Workspace(
        np.empty(MAX_CONTEXT_LENGTH + 2, np.uint32),
        np.empty((tree.symbol_count + 1, 2), np.uint32),
        np.full(tree.symbol_count + 1, -1),
    )


@compile_inline
def weigh_order(
    settings: StoreSettings, counts: FollowerCounts, state: Interpolation
) -> tuple[float, Interpolation]:
    """Return the probability per discounted count of the next lower order, and the new state."""
    method = settings.escape
    mass = counts.token_count - method.discount * counts.type_count
    included_mass = counts.new_token_count - method.discount * counts.new_type_count
    included_mass = included_mass if settings.exclusion else mass
    if included_mass <= 0:
        return 0.0, Interpolation(state.escape, state.total, counts.type_count)
    escape_count = method.constant + method.per_type * counts.type_count
    escape_count += method.per_singleton * counts.singleton_count
    weight = state.escape / (included_mass + escape_count)
    escape = max(weight * escape_count, _MIN_ESCAPE)
    return weight, Interpolation(escape, state.total + weight * mass, counts.type_count)


@compile_inline
def get_uniform_probability(settings: StoreSettings, state: Interpolation, size: int) -> float:
    """Return what order -1 adds to each symbol of an alphabet of `size` symbols."""
    return state.escape / (size + 1 - state.type_count if settings.exclusion else size)


@compile_inline
def _find_start_order(
    nodes: UInt32Array, store: int, order_bound: int, path: UInt32Array, path_length: int
) -> tuple[int, int, bool]:
    """Return the first order's index in `path`, the order, and whether a longer context matches."""
    longest = path_length - 1
    while longest and nodes[path[longest - 1], TYPE_COUNT + store]:
        longest -= 1
    index = longest
    order = match_length = to_int64(nodes[path[longest], LENGTH])
    if order_bound == UNBOUNDED:
        for shorter in range(path_length - 2, longest - 1, -1):
            if nodes[path[shorter], TYPE_COUNT + store] == 1:  # deterministic
                index, order = shorter, nodes[path[shorter + 1], LENGTH] + 1
                break
    elif order > order_bound:
        order = order_bound
        while index + 1 < path_length and nodes[path[index + 1], LENGTH] >= order:
            index += 1
    return index, order, order < match_length


@compile_inline
def interpolate_orders(
    tree: ContextTree,
    store: int,
    settings: StoreSettings,
    position: int,
    min_order: int,
    is_possible: BoolArray,
    workspace: Workspace,
    probabilities: FloatArray,
) -> Interpolation:
    """Add the orders down to `min_order`, which is 0 or 1, to `probabilities`.

    `is_possible`, shape (symbol_count + 1,), marks the alphabet and never the end marker.
    `probabilities` has shape (symbol_count,).
    """
    nodes, edges = tree.nodes, tree.edges
    path, followers, visits = workspace
    path_length = list_contexts(tree, position, path)
    index, order, uses_full_counts = _find_start_order(
        nodes, store, settings.order_bound, path, path_length
    )
    state, visit = Interpolation(1.0, 0.0, 0), 2 * position + store
    while order >= min_order:
        node = path[index]
        is_excluded = settings.update_exclusion and not uses_full_counts
        column = np.uint32((EXCLUDED_COUNT if is_excluded else COUNT) + store)
        # Inside a compressed path each follower has one longer context, so an excluded count of 1.
        max_count = 1 if is_excluded and order < nodes[node, LENGTH] else 1 << 32
        type_count, edge = np.uint32(0), nodes[node, FIRST_EDGE]
        remaining_count = to_int64(nodes[node, TYPE_COUNT + store])
        while remaining_count:  # rare followers tend to come last, and most have no count
            symbol, count = edges[edge, SYMBOL], edges[edge, column]
            followers[type_count, 0], followers[type_count, 1] = symbol, count
            type_count = np.uint32(type_count + ((count != 0) & is_possible[symbol]))
            edge, remaining_count = np.uint32(edge + 1), remaining_count - (count != 0)
        token_count = singleton_count = new_token_count = new_type_count = 0
        for follower in range(type_count):
            symbol, count = followers[follower, 0], min(followers[follower, 1], max_count)
            is_new, visits[symbol] = visits[symbol] != visit, visit
            token_count, singleton_count = token_count + count, singleton_count + (count == 1)
            new_token_count += count * is_new
            new_type_count += is_new
        counts = FollowerCounts(
            token_count, to_int64(type_count), singleton_count, new_token_count, new_type_count
        )
        weight, state = weigh_order(settings, counts, state)
        for follower in range(type_count):
            count = min(followers[follower, 1], max_count)
            probabilities[followers[follower, 0]] += weight * (count - settings.escape.discount)
        if node == ROOT:
            break
        if settings.exclusion:
            # An order without a new follower adds nothing, so skip to the next that has one.
            index, follower_count = index + 1, nodes[node, TYPE_COUNT + store]
            while path[index] != ROOT and nodes[path[index], TYPE_COUNT + store] == follower_count:
                index += 1
            order = to_int64(nodes[path[index], LENGTH])
        else:
            order -= 1
            index += order == nodes[path[index + 1], LENGTH]
        uses_full_counts = False
    return state


@compile_kernel
def predict_positions(
    tree: ContextTree,
    stores: tuple[StoreSettings, StoreSettings],
    learns: bool,
    start: int,
    stop: int,
    is_possible: BoolArray,
    alphabet_sizes: IntArray,
    workspace: Workspace,
    probabilities: FloatArray,
) -> FloatArray:
    """Predict the notes at positions `start` to `stop` from both stores, and count each after.

    Args:
        tree: Its counts are updated.
        stores: The long-term and the short-term settings.
        learns: Whether the long-term store counts the notes too.
        start: The first position.
        stop: The position after the last.
        is_possible: Shape (note_count, symbol_count + 1), or one row for all notes.
        alphabet_sizes: One per row of `is_possible`; includes symbols that occur nowhere.
        workspace: Buffers.
        probabilities: Output, shape (2, note_count, symbol_count), initially zero.

    Returns:
        The probability of a symbol that occurs nowhere, shape (2, note_count).
    """
    unseen_probabilities, note = np.empty((2, probabilities.shape[1])), 0
    for position in range(start, stop):
        prefetch_contexts(tree, position)
        if tree.symbols[position] != tree.symbol_count:
            row = min(note, len(is_possible) - 1)
            for store in range(2):
                settings, output = stores[store], probabilities[store, note]
                state = interpolate_orders(
                    tree, store, settings, position, 0, is_possible[row], workspace, output
                )
                uniform = get_uniform_probability(settings, state, alphabet_sizes[row])
                scale = 1 / (state.total + uniform * alphabet_sizes[row])
                for symbol in range(len(output)):
                    output[symbol] = (output[symbol] + uniform) * scale
                unseen_probabilities[store, note] = uniform * scale
            note += 1
        advance_position(tree, position, learns)
    return unseen_probabilities
