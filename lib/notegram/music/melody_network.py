"""The forward pass of a graph neural network over notes."""

from collections.abc import Sequence

import numpy as np

from notegram.music.note_graph import MESSAGE_SIZE, Float32Array, NoteGraph
from notegram.music.note_kernel import is_compilation_due
lazy from notegram.music import message_kernel


def run_network(graph: NoteGraph, weights: Sequence[Float32Array]) -> list[Float32Array]:
    """Return the input of each layer, followed by the logits; each has a row for each note.

    Args:
        graph: The notes.
        weights: Matrices `(input_size, output_size)`. All but the first and the last receive
            messages. There are no biases, because one of the features is constant.
    """
    activations = [graph.features.T]
    for index, layer in enumerate(weights, 1):
        output = activations[-1] @ layer
        if index < len(weights):
            np.maximum(output, 0, out=output)
        activations.append(gather_messages(output, graph) if index < len(weights) - 1 else output)
    return activations


def gather_messages(hidden: Float32Array, graph: NoteGraph) -> Float32Array:
    """Return `hidden`, shape `(note_count, hidden_size)`, with the messages as further columns.

    Each of `graph.orders` sends the next `MESSAGE_SIZE` channels, cyclically,
    averaged over each of its ranges. `hidden_size` is a multiple of `MESSAGE_SIZE`.
    """
    note_count, hidden_size = hidden.shape
    sums = np.empty((note_count + 1, len(graph.orders) * MESSAGE_SIZE), np.float32)
    sums[0] = 0
    if is_compilation_due():
        result = np.empty((note_count, hidden_size + len(graph.ranges) * MESSAGE_SIZE), np.float32)
        message_kernel.average_ranges(
            hidden, graph.orders, graph.ranges, graph.order_indices, sums, result
        )
        return result
    # The same operations in the same order as the kernel's, so that the results are identical.
    order_sums, messages = np.hsplit(sums, len(graph.orders)), [hidden]
    for index, order in enumerate(graph.orders):
        channel = index * MESSAGE_SIZE % hidden_size
        order_sums[index][1:] = hidden[order, channel : channel + MESSAGE_SIZE].cumsum(axis=0)
    for index, (start, stop) in zip(graph.order_indices, graph.ranges, strict=True):
        scale = (1 / (stop - start)).astype(np.float32)[:, None]
        messages.append(order_sums[index][stop] * scale - order_sums[index][start] * scale)
    return np.hstack(messages)
