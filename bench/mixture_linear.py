"""Fits the mixture's linear model by Newton's method."""

import numpy as np
from threadpoolctl import threadpool_limits

from bench.mixture_collections import Collection
from notegram.algorithms import mixture
from notegram.algorithms.mixture_features import FEATURE_NAMES
from notegram.algorithms.mixture_history import Float32Array
from notegram.array_types import FloatArray

_NOTES_PER_COLLECTION = 2000
_NOTE_BATCH_SIZE = 256


def collect_linear_examples(collection: Collection, weights: Float32Array) -> Float32Array:
    """Return features of some notes: of their own pitch, then of the 19 likeliest others."""
    notes, examples = collection.notes, []
    targets = np.searchsorted(notes.alphabets["symbol"], notes.columns["symbol"])
    for model, indices in collection.iterate_folds(_NOTES_PER_COLLECTION):
        with model.extractor.hold_out(indices):
            for batch, features, _ in model.extractor.iterate_batches(indices):
                scores, rows = mixture.score_candidates(features, weights), np.arange(len(batch))
                scores[rows, targets[batch]] = np.inf
                columns = np.argsort(-scores, axis=1, kind="stable")[:, :20]
                examples.append(features.transpose(1, 2, 0)[rows[:, None], columns])
    return np.concatenate(examples)


def fit_linear_weights(collections: list[Collection]) -> Float32Array:
    """Fit twice: the first weights choose which candidates the second fit considers."""
    weights = -np.array([name == "interval size" for name in FEATURE_NAMES], np.float32)
    for _ in range(2):
        examples = np.concatenate([collect_linear_examples(item, weights) for item in collections])
        weights = minimize_log_loss(examples, np.zeros(len(weights)), 5.0, 9).astype(np.float32)
    return weights


def minimize_log_loss(
    examples: Float32Array, prior: FloatArray, strength: float, step_count: int
) -> FloatArray:
    """Return weights after damped Newton steps on the log loss with an L2 penalty.

    Args:
        examples: Shape (note_count, candidate_count, feature_count); candidate 0 is correct.
        prior: The initial weights, and the centre of the penalty.
        strength: The penalty is half of this times the squared distance from `prior`.
        step_count: The number of steps.
    """
    rows = examples.reshape(-1, len(prior))

    def evaluate_weights(weights: FloatArray) -> tuple[float, FloatArray]:
        scores = (rows @ weights.astype(np.float32)).reshape(examples.shape[:2])
        logs = mixture.normalize_scores(scores.astype(np.float64))
        return strength / 2 * np.sum((weights - prior) ** 2) - logs[:, 0].sum(), np.exp(logs)

    with threadpool_limits(1):  # the rounding of BLAS depends on its thread count
        weights, (loss, probabilities) = prior, evaluate_weights(prior)
        for _ in range(step_count):
            gradient, hessian = strength * (weights - prior), strength * np.eye(len(prior))
            for start in range(0, len(examples), _NOTE_BATCH_SIZE):
                batch = slice(start, start + _NOTE_BATCH_SIZE)
                masses = probabilities[batch].astype(np.float32)
                deviations = examples[batch] - masses[:, None] @ examples[batch]
                gradient -= deviations[:, 0].sum(axis=0)
                deviations *= np.sqrt(masses)[..., None]
                deviations = deviations.reshape(-1, len(prior))
                hessian += deviations.T @ deviations
            step = np.linalg.solve(hessian, gradient)
            for scale in 0.5 ** np.arange(10):
                new_loss, new_probabilities = evaluate_weights(weights - scale * step)
                if new_loss < loss:
                    weights, loss, probabilities = (
                        weights - scale * step,
                        new_loss,
                        new_probabilities,
                    )
                    break
    return weights
