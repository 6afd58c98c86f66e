"""The n-gram experts of the mixture: what each predicts from which context, and its features."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from notegram.algorithms.context_tree import (
    COUNT,
    END_EDGE,
    EXCLUDED_COUNT,
    FIRST_EDGE,
    LENGTH,
    LONG_TERM,
    ROOT,
    SHORT_TERM,
    SYMBOL,
    TYPE_COUNT,
    ContextTree,
    MelodyLayout,
    advance_position,
    build_context_tree,
    list_contexts,
    prefetch_contexts,
    update_position,
)
from notegram.algorithms.jit import compile_inline, compile_kernel, to_int64
from notegram.algorithms.mixture_history import Float32Array, NoteHistory
from notegram.array_types import FloatArray, IntArray

_DISCOUNT = 0.75
_MAX_ORDER = 12
_STORE_NAMES = "ltm", "stm"


class ExpertDefinition(NamedTuple):
    target: str
    """What it predicts: `pitch`, `interval`, `contour` or `degree`."""
    context: str
    """The keys of `NoteHistory.describe_notes` that form a context symbol, joined by `+`."""
    max_order: int
    store: int

    @property
    def name(self) -> str:
        return f"{_STORE_NAMES[self.store]} {self.target}|{self.context}"


EXPERTS = [
    ExpertDefinition("pitch", "pitch", 5, LONG_TERM),
    ExpertDefinition("interval", "interval+beat+lengthening", 3, LONG_TERM),
    ExpertDefinition("interval", "degree+next_position+duration", 4, LONG_TERM),
    ExpertDefinition("interval", "degree+minor_third+lengthening", 4, LONG_TERM),
    ExpertDefinition("interval", "degree+phrase_bar+barline", 2, LONG_TERM),
    ExpertDefinition("contour", "contour+next_position+duration", 5, LONG_TERM),
    ExpertDefinition("degree", "degrees_heard", 1, LONG_TERM),
    ExpertDefinition("pitch", "pitch", 4, SHORT_TERM),
    ExpertDefinition("interval", "leap+lengthening+barline", 3, SHORT_TERM),
]


class Expert:
    """Interpolated absolute discounting over one target and one kind of context.

    Args:
        definition: One of `EXPERTS`.
        history: The notes.
        descriptions: The result of `history.describe_notes`.
        layout: The melodies.
        alphabet: The candidate pitches.
    """

    def __init__(
        self,
        definition: ExpertDefinition,
        history: NoteHistory,
        descriptions: dict[str, IntArray],
        layout: MelodyLayout,
        alphabet: IntArray,
    ) -> None:
        self._store = definition.store
        # A candidate's symbol depends on one reference pitch per note, and on nothing else.
        references, table = _tabulate_symbols(definition.target, history, alphabet)
        self._references, self._table = references.astype(np.uint8), table.astype(np.uint8)
        contexts = np.zeros(len(references), np.int64)
        for name in definition.context.split("+"):
            contexts = contexts * (descriptions[name].max() + 1) + descriptions[name]
        self._tree = build_context_tree(
            table[references, history.targets],
            int(table.max()) + 1,
            layout,
            definition.max_order,
            np.unique(contexts, return_inverse=True)[1],
        )

    def update_long_term(self, positions: IntArray, change: int) -> None:
        """Add `change`, which is 1 or -1, to the long-term counts of the notes at `positions`."""
        if self._store == LONG_TERM:
            _update_positions(self._tree, positions, change)

    def fill_features(
        self, notes: IntArray, positions: IntArray, output: Float32Array, confidences: Float32Array
    ) -> None:
        """Fill `output`, shape (2, len(notes), alphabet_size), and count the notes.

        `output` receives the log-probabilities at the full order and at order 1. `confidences`,
        shape (2, len(notes)), receives the length of the longest matched context and the log of
        its count. `positions` are the tree positions of `notes`. Successive calls must cover
        whole lines.
        """
        references = self._references[notes]
        _predict_candidates(
            self._tree, self._store, positions, references, self._table, output, confidences
        )
        np.log(output, out=output)


def _tabulate_symbols(
    target: str, history: NoteHistory, alphabet: IntArray
) -> tuple[IntArray, IntArray]:
    """Return each note's row, and the table of the candidates' symbols, for `target`."""
    if target == "pitch":
        return np.zeros_like(history.targets), np.arange(len(alphabet))[None]
    if target == "degree":
        return history.tonics, (alphabet - np.arange(12)[:, None]) % 12
    steps = alphabet - alphabet[:, None]
    steps = np.sign(steps) + 2 if target == "contour" else np.clip(steps, -24, 24) + 25
    # At a melody's first note all candidates have symbol 0, so the expert abstains.
    table = np.vstack([steps, np.zeros_like(alphabet)])
    return np.where(history.indices > 0, np.roll(history.targets, 1), len(alphabet)), table


@compile_kernel
def _update_positions(tree: ContextTree, positions: IntArray, change: int) -> None:
    for position in positions:
        prefetch_contexts(tree, position)
        update_position(tree, to_int64(LONG_TERM), position, change)


@compile_kernel
def _predict_candidates(
    tree: ContextTree,
    store: int,
    positions: IntArray,
    references: NDArray[np.uint8],
    table: NDArray[np.uint8],
    features: Float32Array,
    confidences: Float32Array,
) -> None:
    """Do the work of `Expert.fill_features`, except for the logarithm of `features`.

    `references`, shape (note_count,), index the rows of `table`. As in Kneser-Ney smoothing, the
    orders below the top use update-excluded counts.
    """
    nodes, path = tree.nodes, np.empty(_MAX_ORDER + 2, np.uint32)
    full, low = np.empty(tree.symbol_count + 1), np.empty(tree.symbol_count + 1)
    root, was_root_top = np.empty(tree.symbol_count + 1), False
    for note, position in enumerate(positions):
        prefetch_contexts(tree, position)
        step, row = list_contexts(tree, position, path) - 1, references[note]
        while step and nodes[path[step - 1], TYPE_COUNT + store]:
            step -= 1
        length = to_int64(nodes[path[step], LENGTH])
        if store == SHORT_TERM or not note or was_root_top != (length == 0):
            was_root_top = length == 0
            _predict_root(tree, store, was_root_top, root)
        for symbol in range(len(full)):
            full[symbol] = low[symbol] = 0.0
        full_escape, low_escape, top_count = 1.0, 1.0, 0
        for order in range(length, 0, -1):
            step += nodes[path[step + 1], LENGTH] >= order
            node, is_top = path[step], order == length
            full_escape, count = _add_order(tree, store, node, order, is_top, full_escape, full)
            top_count = count if is_top else top_count
        if length:
            low_escape, _ = _add_order(tree, store, path[step], to_int64(1), True, 1.0, low)
        confidences[0, note], confidences[1, note] = length, math.log(np.float32(top_count + 1))
        for column in range(table.shape[1]):
            symbol = table[row, column]
            features[0, note, column] = full[symbol] + full_escape * root[symbol]
            features[1, note, column] = low[symbol] + low_escape * root[symbol]
        if store == SHORT_TERM:
            advance_position(tree, position, False)
            if tree.symbols[position + 1] == tree.symbol_count:
                advance_position(tree, position + 1, False)


@compile_inline
def _predict_root(tree: ContextTree, store: int, is_top: bool, probabilities: FloatArray) -> None:
    """Fill `probabilities` from order 0 and the uniform distribution."""
    for symbol in range(len(probabilities)):
        probabilities[symbol] = 0.0
    escape, _ = _add_order(tree, store, np.uint32(ROOT), to_int64(0), is_top, 1.0, probabilities)
    for symbol in range(len(probabilities)):
        probabilities[symbol] += escape / tree.symbol_count


@compile_inline
def _add_order(
    tree: ContextTree,
    store: int,
    node: np.uint32,
    order: int,
    is_top: bool,
    escape: float,
    probabilities: FloatArray,
) -> tuple[float, int]:
    """Add a context's share of `escape` to `probabilities`; return the rest, and its count."""
    nodes, edges, token_count = tree.nodes, tree.edges, 0
    column = np.uint32((COUNT if is_top else EXCLUDED_COUNT) + store)
    # Inside a compressed path each follower has one longer context, so an excluded count of 1.
    max_count = 1 if not is_top and order < nodes[node, LENGTH] else 1 << 32
    for edge in range(nodes[node, FIRST_EDGE], nodes[node, END_EDGE]):
        token_count += min(edges[edge, column], max_count)
    if not token_count:
        return escape, 0
    weight = escape / token_count
    for edge in range(nodes[node, FIRST_EDGE], nodes[node, END_EDGE]):
        count = min(edges[edge, column], max_count)
        probabilities[edges[edge, SYMBOL]] += weight * (count - _DISCOUNT * min(count, 1))
    return weight * _DISCOUNT * nodes[node, TYPE_COUNT + store], token_count
