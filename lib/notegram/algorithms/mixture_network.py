"""The mixture's weights, and the small network that corrects the scores of a shortlist."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from threadpoolctl import threadpool_limits

from notegram.algorithms import mixture_inputs
from notegram.algorithms.jit import compile_kernel
from notegram.algorithms.mixture_features import CONFIDENCE_COUNT, FEATURE_NAMES
from notegram.algorithms.mixture_history import Float32Array
from notegram.algorithms.mixture_inputs import Examples

CANDIDATE_INPUT_COUNT = len(FEATURE_NAMES) + mixture_inputs.EXTRA_CANDIDATE_INPUT_COUNT
CONTEXT_INPUT_COUNT = (
    2 * len(FEATURE_NAMES) + mixture_inputs.EXTRA_CONTEXT_INPUT_COUNT + CONFIDENCE_COUNT
)
_CONTEXT_UNIT_COUNT, _FIRST_UNIT_COUNT, _SECOND_UNIT_COUNT = 48, 64, 32
_EXAMPLE_BATCH_SIZE = 128


class Weights(NamedTuple):
    """`linear` weights the features. The rest is the network, whose units are rectifiers."""

    linear: Float32Array
    candidate_means: Float32Array
    candidate_scales: Float32Array
    context_means: Float32Array
    context_scales: Float32Array
    context: Float32Array
    """From the context inputs to the context units."""
    context_bias: Float32Array
    gates: Float32Array
    """From the context units to a weight for each candidate input."""
    first_context: Float32Array
    """From the context units to the first layer."""
    first: Float32Array
    """From the candidate inputs to the first layer."""
    first_bias: Float32Array
    second: Float32Array
    second_bias: Float32Array
    output: Float32Array

    @classmethod
    def from_lists(cls, lists: Mapping[str, Sequence[float]]) -> Self:
        """Invert `to_lists`."""
        return cls(*(np.array(lists[name], np.float32).reshape(SHAPES[name]) for name in SHAPES))

    def to_lists(self) -> dict[str, list[float]]:
        """Return each array, flattened, by name."""
        return {name: values.ravel().tolist() for name, values in self._asdict().items()}


SHAPES = {
    "linear": (len(FEATURE_NAMES),),
    "candidate_means": (CANDIDATE_INPUT_COUNT,),
    "candidate_scales": (CANDIDATE_INPUT_COUNT,),
    "context_means": (CONTEXT_INPUT_COUNT,),
    "context_scales": (CONTEXT_INPUT_COUNT,),
    "context": (CONTEXT_INPUT_COUNT, _CONTEXT_UNIT_COUNT),
    "context_bias": (_CONTEXT_UNIT_COUNT,),
    "gates": (_CONTEXT_UNIT_COUNT, CANDIDATE_INPUT_COUNT),
    "first_context": (_CONTEXT_UNIT_COUNT, _FIRST_UNIT_COUNT),
    "first": (CANDIDATE_INPUT_COUNT, _FIRST_UNIT_COUNT),
    "first_bias": (_FIRST_UNIT_COUNT,),
    "second": (_FIRST_UNIT_COUNT, _SECOND_UNIT_COUNT),
    "second_bias": (_SECOND_UNIT_COUNT,),
    "output": (_SECOND_UNIT_COUNT,),
}
_GATE_SCALE = np.float32(0.1)  # a gate has many inputs, so its steps must be smaller


def has_expected_sizes(lists: Mapping[str, Sequence[float]]) -> bool:
    """Whether `Weights.from_lists` can read `lists`."""
    sizes = {name: math.prod(shape) for name, shape in SHAPES.items()}
    return {name: len(values) for name, values in lists.items()} == sizes


class _Activations(NamedTuple):
    context: Float32Array
    first: Float32Array
    second: Float32Array
    corrections: Float32Array
    """Shape (note_count, shortlist_size): what is added to the linear scores."""


def standardize_inputs(weights: Weights, examples: Examples) -> None:
    """Centre and scale the inputs in `examples`, in place."""
    candidates = examples.candidates.reshape(-1, CANDIDATE_INPUT_COUNT)
    _standardize_rows(candidates, weights.candidate_means, weights.candidate_scales)
    _standardize_rows(examples.contexts, weights.context_means, weights.context_scales)


@compile_kernel
def _standardize_rows(rows: Float32Array, means: Float32Array, scales: Float32Array) -> None:
    limit = np.float32(6)  # keeps the network from extrapolating on unusual music
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            value = (rows[row, column] - means[column]) * scales[column]
            value = value if value < limit else limit  # `min` would not be vectorised
            rows[row, column] = value if value > -limit else -limit


def compute_corrections(weights: Weights, examples: Examples) -> Float32Array:
    """Return the network's output for standardised `examples`, independently for each note."""
    return _compute_activations(weights, examples, _multiply_in_order).corrections


def _compute_activations(
    weights: Weights, examples: Examples, multiply: Callable[..., Float32Array]
) -> _Activations:
    candidates = examples.candidates
    context = np.maximum(multiply(examples.contexts, weights.context) + weights.context_bias, 0)
    first = multiply(candidates.reshape(-1, CANDIDATE_INPUT_COUNT), weights.first)
    _rectify_rows(first, multiply(context, weights.first_context) + weights.first_bias)
    second = multiply(first, weights.second)
    _rectify_rows(second, weights.second_bias[None])
    corrections = multiply(second, weights.output.reshape(-1, 1)).reshape(candidates.shape[:2])
    corrections += np.matvec(candidates, multiply(context, weights.gates) * _GATE_SCALE)
    return _Activations(context, first, second, corrections)


@compile_kernel
def _multiply_in_order(rows: Float32Array, matrix: Float32Array) -> Float32Array:
    """Return `rows @ matrix`. BLAS would round a row differently at each index in the batch."""
    output, tail = np.zeros((len(rows), matrix.shape[1]), np.float32), len(matrix) // 8 * 8
    for start in range(0, tail, 8):
        block = matrix[start : start + 8]
        for row in range(len(rows)):
            factors = rows[row, start : start + 8]
            for column in range(matrix.shape[1]):
                total = output[row, column]
                for index in range(8):
                    total += factors[index] * block[index, column]
                output[row, column] = total
    for index in range(tail, len(matrix)):
        for row in range(len(rows)):
            for column in range(matrix.shape[1]):
                output[row, column] += rows[row, index] * matrix[index, column]
    return output


@compile_kernel
def _rectify_rows(rows: Float32Array, biases: Float32Array) -> None:
    """Add each row of `biases` to an equal run of `rows`, and clip at zero."""
    run_length = len(rows) // len(biases)
    for run in range(len(biases)):
        for row in range(run * run_length, (run + 1) * run_length):
            for column in range(rows.shape[1]):
                value = rows[row, column] + biases[run, column]
                rows[row, column] = value if value > 0 else np.float32(0)


def compute_gradients(weights: Weights, examples: Examples) -> dict[str, Float32Array]:
    """Return the gradient of the summed log loss for each of the network's layers."""
    context, first, second, corrections = _compute_activations(weights, examples, np.matmul)
    scores = examples.logs.copy()
    scores[:, :-1] += corrections
    errors = np.exp(scores - scores.max(axis=1, keepdims=True))
    errors /= errors.sum(axis=1, keepdims=True)
    errors[np.arange(len(errors)), examples.targets] -= 1
    errors = np.ascontiguousarray(errors[:, :-1])
    gate_errors = np.vecmat(errors, examples.candidates) * _GATE_SCALE
    second_errors = errors.reshape(-1, 1) * weights.output * (second > 0)
    first_errors = second_errors @ weights.second.T
    first_errors *= first > 0
    note_errors = np.einsum("ncu->nu", first_errors.reshape(*errors.shape, -1))
    context_errors = note_errors @ weights.first_context.T + gate_errors @ weights.gates.T
    context_errors *= context > 0
    return {
        "context": examples.contexts.T @ context_errors,
        "context_bias": context_errors.sum(axis=0),
        "gates": context.T @ gate_errors,
        "first_context": context.T @ note_errors,
        "first": examples.candidates.reshape(-1, CANDIDATE_INPUT_COUNT).T @ first_errors,
        "first_bias": note_errors.sum(axis=0),
        "second": first.T @ second_errors,
        "second_bias": np.einsum("nu->u", second_errors),
        "output": errors.ravel() @ second,
    }


def train_network(
    weights: Weights, examples: Examples, epoch_count: int, learning_rate: float, decay: float = 0
) -> Weights:
    """Return `weights` after AdamW on standardised `examples`, in a fixed pseudorandom order.

    The step size falls linearly from `learning_rate` to zero; `decay` is the weight decay.
    """
    weights = Weights(*map(np.copy, weights))
    moments = {name: np.zeros((2, math.prod(shape)), np.float32) for name, shape in SHAPES.items()}
    rng, count = np.random.default_rng(0), len(examples.targets)
    order = np.concatenate([rng.permutation(count) for _ in range(epoch_count)])
    with threadpool_limits(1):  # the rounding of BLAS depends on its thread count
        for step, start in enumerate(range(0, len(order), _EXAMPLE_BATCH_SIZE), 1):
            batch = examples.select_notes(order[start : start + _EXAMPLE_BATCH_SIZE])
            rate = learning_rate * (1 - start / len(order))
            for name, gradient in compute_gradients(weights, batch).items():
                values = getattr(weights, name).ravel()
                _apply_adam_step(values, gradient.ravel(), moments[name], step, rate, float(decay))
    return weights


@compile_kernel
def _apply_adam_step(
    values: Float32Array,
    gradient: Float32Array,
    moments: Float32Array,
    step: int,
    rate: float,
    decay: float,
) -> None:
    """Update `values`, and the running mean and mean square of `gradient` in `moments`."""
    means, squares = moments[0], moments[1]
    size = np.float32(rate * math.sqrt(1 - 0.99**step) / (1 - 0.9**step))
    shrinkage = np.float32(1 - rate * decay)
    for index in range(len(values)):
        slope = gradient[index] + np.float32(1e-12)  # avoids slow subnormal moments at dead units
        means[index] += np.float32(0.1) * (slope - means[index])
        squares[index] += np.float32(0.01) * (slope * slope - squares[index])
        change = means[index] / (np.sqrt(squares[index]) + np.float32(1e-3))
        values[index] = values[index] * shrinkage - size * change
