"""The mixture's network against its formulas, in float64."""

import numpy as np
import pytest
from scipy.special import log_softmax

from notegram.algorithms import mixture_network
from notegram.algorithms.mixture_inputs import Examples
from notegram.algorithms.mixture_network import SHAPES, Weights


def create_problem(seed):
    """Return random weights, and random examples of 7 notes with 3 candidates."""
    rng = np.random.default_rng(seed)
    weights = Weights(*(rng.normal(0, 0.1, shape).astype(np.float32) for shape in SHAPES.values()))
    shapes = (7, 3, *SHAPES["candidate_means"]), (7, *SHAPES["context_means"]), (7, 4)
    arrays = (rng.normal(size=shape).astype(np.float32) for shape in shapes)
    return weights, Examples(*arrays, rng.integers(4, size=7))


def compute_literal_corrections(weights, examples):
    context = np.maximum(
        examples.contexts.astype(float) @ weights.context + weights.context_bias, 0
    )
    corrections = np.empty(examples.candidates.shape[:2])
    for note, rank in np.ndindex(corrections.shape):
        inputs = examples.candidates[note, rank].astype(float)
        first = inputs @ weights.first + context[note] @ weights.first_context + weights.first_bias
        second = np.maximum(first, 0) @ weights.second + weights.second_bias
        gated = 0.1 * context[note] @ weights.gates @ inputs
        corrections[note, rank] = np.maximum(second, 0) @ weights.output + gated
    return corrections


def compute_literal_loss(weights, examples):
    scores = examples.logs + np.pad(
        compute_literal_corrections(weights, examples), [(0, 0), (0, 1)]
    )
    return -log_softmax(scores, axis=1)[np.arange(len(scores)), examples.targets].sum()


@pytest.mark.parametrize("seed", range(3))
def test_corrections_match_the_formulas(seed):
    weights, examples = create_problem(seed)
    actual = mixture_network.compute_corrections(weights, examples)
    np.testing.assert_allclose(actual, compute_literal_corrections(weights, examples), atol=1e-5)


def test_inputs_are_standardised_and_clipped():
    weights, examples = create_problem(0)
    weights = weights._replace(context_scales=weights.context_scales * 50)
    expected = np.clip((examples.contexts - weights.context_means) * weights.context_scales, -6, 6)
    mixture_network.standardize_inputs(weights, examples)
    np.testing.assert_allclose(examples.contexts, expected, rtol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_gradients_match_finite_differences(seed):
    weights, examples = create_problem(seed)
    for name, gradient in mixture_network.compute_gradients(weights, examples).items():
        step = np.random.default_rng(seed).normal(0, 1e-8, gradient.shape)
        above, below = (
            compute_literal_loss(
                weights._replace(**{name: getattr(weights, name) + change}), examples
            )
            for change in (step, -step)
        )
        assert np.sum(gradient * step) == pytest.approx((above - below) / 2, rel=1e-3), name


def test_first_training_step_moves_each_weight_by_the_learning_rate():
    """Adam's first step is the sign of the gradient (Kingma and Ba, 2015, algorithm 1)."""
    weights, examples = create_problem(0)
    trained = mixture_network.train_network(weights, examples, 1, 0.01, decay=2)
    gradient = mixture_network.compute_gradients(weights, examples)["gates"]
    is_large = abs(gradient) > 0.2
    expected = weights.gates * (1 - 0.01 * 2) - 0.01 * np.sign(gradient)
    assert is_large.any()
    np.testing.assert_allclose(trained.gates[is_large], expected[is_large], atol=6e-4)
    assert (trained.linear == weights.linear).all()


def test_weights_survive_conversion_to_lists_and_other_sizes_are_detected():
    weights, _ = create_problem(0)
    lists = weights.to_lists()
    assert all(map(np.array_equal, Weights.from_lists(lists), weights, strict=True))
    assert mixture_network.has_expected_sizes(lists)
    assert not mixture_network.has_expected_sizes(lists | {"output": [0.0]})
    assert not mixture_network.has_expected_sizes({})
