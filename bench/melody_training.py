"""Fits the melody model and writes `melody_weights.npz`: `python -m bench.melody_training`.

Each step takes a few augmented passages. The validation and test works are never read.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.special import expit

from bench import melody_data
from bench.melody_data import Example
from bench.melody_passages import MAX_NOTE_COUNT, label_notes, sample_passage
from notegram.array_types import FloatArray, IntArray
from notegram.music import melody_model, melody_network
from notegram.music.message_kernel import combine_vectors
from notegram.music.note_graph import MESSAGE_SIZE, Float32Array, Int32Array, NoteGraph
from notegram.music.note_kernel import NoteKernel

LEARNING_RATE = 0.012
MOMENTUM = 0.9
WEIGHT_DECAY = 0.03
PASSAGES_PER_STEP = 2
OUTPUT_WEIGHTS = np.array([1.0, 0.05, 0.5])
"""The weights in the loss of the two outputs of `melody_model.Prediction`, and of a third.

The third marks countermelodies. It only helps the hidden layers to separate them from the melody.
"""


class NetworkConfig(NamedTuple):
    hidden_size: int
    message_round_count: int
    step_count: int
    dataset_probabilities: tuple[float, ...]
    """How often each of `melody_data.DATASETS` is sampled."""


NETWORKS = {
    "few parts": NetworkConfig(64, 4, 8000, (0.07, 0.64, 0.17, 0.09, 0.03)),
    "ensemble": NetworkConfig(24, 1, 8000, (0.6, 0.0, 0.22, 0.12, 0.06)),
}


def scatter_messages(gradient: Float32Array, graph: NoteGraph, hidden_size: int) -> Float32Array:
    """Return the gradient of `gather_messages`'s input, given that of its result."""
    result = gradient[:, :hidden_size].copy()
    differences = np.zeros((len(gradient) + 1, len(graph.orders) * MESSAGE_SIZE), np.float32)
    _scatter_ranges(gradient, graph.orders, graph.ranges, graph.order_indices, differences, result)
    return result


@njit  # not cached, because it inlines `combine_vectors` from another file
def _scatter_ranges(
    gradient: Float32Array,
    orders: IntArray,
    ranges: Int32Array,
    order_indices: IntArray,
    differences: Float32Array,
    result: Float32Array,
) -> None:
    note_count, hidden_size = result.shape
    for row in range(note_count):
        for index in range(len(ranges)):
            start, stop = np.int64(ranges[index, 0, row]), np.int64(ranges[index, 1, row])
            values = gradient, row, hidden_size + index * MESSAGE_SIZE
            for rank, sign in ((start, 1), (stop, -1)):
                total = differences, rank, order_indices[index] * MESSAGE_SIZE
                combine_vectors(total, total, 1, values, sign / (stop - start))
    for rank in range(note_count):
        for index in range(len(orders)):
            column = index * MESSAGE_SIZE
            total, following = (differences, rank, column), (differences, rank + 1, column)
            output = result, orders[index, rank], column % hidden_size
            combine_vectors(output, output, 1, total, 1)
            combine_vectors(following, following, 1, total, 1)


def compute_gradients(
    graph: NoteGraph, target: FloatArray, weights: Sequence[Float32Array]
) -> list[Float32Array]:
    """Return the gradient of the mean cross-entropy with respect to each layer of `weights`."""
    *inputs, logits = melody_network.run_network(graph, weights)
    gradient = (OUTPUT_WEIGHTS * (expit(logits) - target) / len(target)).astype(np.float32)
    gradients = []
    for index in reversed(range(len(weights))):
        gradients.append(inputs[index].T @ gradient)
        if index:
            hidden_size = weights[index - 1].shape[1]
            gradient = gradient @ weights[index].T
            if gradient.shape[1] > hidden_size:
                gradient = scatter_messages(gradient, graph, hidden_size)
            gradient *= inputs[index][:, :hidden_size] > 0
    return gradients[::-1]


def initialize_weights(
    graph: NoteGraph, config: NetworkConfig, generator: np.random.Generator
) -> list[Float32Array]:
    """Return random layers that fit the features and neighbourhoods of `graph`."""
    size = config.hidden_size
    hidden = np.zeros((graph.features.shape[1], size), np.float32)
    message_size = melody_network.gather_messages(hidden, graph).shape[1]
    shapes = [(len(graph.features), size), *[(message_size, size)] * config.message_round_count]
    return [
        generator.normal(0, 0.5 * shape[0] ** -0.5, shape).astype(np.float32)
        for shape in [*shapes, (size, len(OUTPUT_WEIGHTS))]
    ]


def add_skip_connections(weights: Sequence[Float32Array]) -> list[Float32Array]:
    """Return layers in which each round of messages also passes its input state through."""
    first, *rounds, last = weights
    return [first, *(layer + np.eye(*layer.shape, dtype=np.float32) for layer in rounds), last]


def orthogonalize_matrix(matrix: Float32Array) -> Float32Array:
    """Return `matrix` with its singular values raised or lowered to 1, except negligible ones."""
    eigenvalues, vectors = np.linalg.eigh(matrix.T @ matrix)
    scales = (abs(eigenvalues) + 1e-5 * eigenvalues[-1] + 1e-30) ** -0.5
    return matrix @ (vectors * scales) @ vectors.T


def fit_network(network_name: str, datasets: dict[str, list[Example]]) -> list[Float32Array]:
    """Minimise the cross-entropy on `datasets` by orthogonalised momentum, as in Muon."""
    config, generator = NETWORKS[network_name], np.random.default_rng(0)
    works = {name: [label_notes(e, name) for e in examples] for name, examples in datasets.items()}

    NoteKernel.note_count += config.step_count * MAX_NOTE_COUNT

    def sample_graph() -> tuple[NoteGraph, FloatArray]:
        name = generator.choice(list(works), p=config.dataset_probabilities)
        work = works[name][generator.integers(len(works[name]))]
        passage = sample_passage(work, name, network_name, generator)
        graph = melody_model.build_graph(passage.notes, passage.divisions, network_name)
        targets = passage.target, passage.has_melody_part, passage.is_countermelody
        return graph, np.column_stack(np.broadcast_arrays(*targets))

    weights = initialize_weights(sample_graph()[0], config, generator)
    momenta = [np.zeros_like(layer) for layer in weights]
    for step in range(1, config.step_count + 1):
        layers = add_skip_connections(weights)
        gradients = [compute_gradients(*sample_graph(), layers) for _ in range(PASSAGES_PER_STEP)]
        learning_rate = LEARNING_RATE * min(step / 50, 1 - step / config.step_count)
        totals = map(sum, zip(*gradients, strict=True))
        for layer, momentum, total in zip(weights, momenta, totals, strict=True):
            momentum += (1 - MOMENTUM) * (total - momentum)
            update = orthogonalize_matrix(MOMENTUM * momentum + (1 - MOMENTUM) * total)
            layer -= learning_rate * (update + WEIGHT_DECAY * layer)
    return add_skip_connections(weights)


def save_weights(networks: dict[str, list[Float32Array]]) -> None:
    layers = {
        f"{name} {index}": layer.astype(np.float16)
        for name, weights in networks.items()
        for index, layer in enumerate(weights)
    }
    np.savez(melody_model.WEIGHTS_PATH, allow_pickle=False, **layers)


if __name__ == "__main__":
    examples = {
        name: list(read_examples(["training"]))
        for name, read_examples in melody_data.DATASETS.items()
    }
    save_weights({name: fit_network(name, examples) for name in melody_model.NETWORK_NAMES})
