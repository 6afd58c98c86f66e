from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from bench.mixture_linear import minimize_log_loss
from corpus_factories import make_midi_pitches
from notegram.algorithms import mixture
from notegram.algorithms.context_tree import MelodyLayout
from notegram.algorithms.mixture_features import FEATURE_NAMES
from notegram.algorithms.mixture_inputs import SHORTLIST_SIZE
from notegram.algorithms.ragged import get_offsets

PITCHES = [60, 62, 64, 67]
MELODIES = st.lists(st.sampled_from(PITCHES), min_size=1, max_size=30)


def create_model(melodies, alphabet, weights=None):
    """Return a mixture of `melodies` in C, with one quarter note per pitch and four to a bar."""
    pitches = np.concatenate(melodies).astype(float)
    indices = np.concatenate([np.arange(len(melody)) for melody in melodies])
    columns = {"symbol": pitches, "scale_degree": pitches % 12, "position": indices % 4.0}
    columns |= {"duration": np.ones(len(pitches)), "bar_length": np.full(len(pitches), 4.0)}
    columns["ioi"] = np.where(indices, 1, np.nan)
    layout = MelodyLayout(get_offsets([*map(len, melodies)]), np.ones(len(melodies), bool))
    return mixture.MixtureModel(columns, np.array(alphabet, float), layout, weights)


def compute_features(training, melody):
    """Return the features of `melody` by name, each of shape (note_count, len(PITCHES))."""
    notes = np.arange(len(melody)) + sum(map(len, training))
    extractor = create_model([*training, melody], PITCHES).extractor
    with extractor.hold_out(notes):
        [(_, features, _)] = extractor.iterate_batches(notes)
    return dict(zip(FEATURE_NAMES, features, strict=True))


def predict_kneser_ney(melodies, history, max_order):
    """Return the interpolated, absolutely discounted distribution of the pitch after `history`."""

    def list_occurrences(order):
        return [
            (melody, index)
            for melody in melodies
            for index in range(order, len(melody))
            if melody[index - order : index] == history[len(history) - order :]
        ]

    orders = [k for k in range(min(max_order, len(history)) + 1) if list_occurrences(k)]
    distribution = np.full(len(PITCHES), 1 / len(PITCHES))
    for order in orders:
        # Below the top order, occurrences count once per distinct preceding pitch.
        events = {
            (
                melody[index],
                melody[index - order - 1] if order < index and order < orders[-1] else -n,
            )
            for n, (melody, index) in enumerate(list_occurrences(order))
        }
        counts = Counter(pitch for pitch, _ in events)
        discounted = np.array([max(counts[pitch] - 0.75, 0) for pitch in PITCHES])
        distribution = (discounted + 0.75 * len(counts) * distribution) / len(events)
    return distribution


@settings(max_examples=40)
@given(st.lists(MELODIES, max_size=3), MELODIES)
def test_pitch_expert_matches_literal_kneser_ney(training, melody):
    features = compute_features([*training, melody[3:] or melody], melody)
    for index in range(len(melody)):
        history = melody[:index]
        stores = {"ltm": [*training, melody[3:] or melody], "stm": [history]}
        for store, melodies in stores.items():
            for name, max_order in (("full", {"ltm": 5, "stm": 4}[store]), ("low", 1)):
                actual = np.exp(features[f"{store} pitch|pitch {name}"][index])
                expected = predict_kneser_ney(melodies, history, max_order)
                np.testing.assert_allclose(actual, expected, rtol=1e-5)


def test_repetition_features_select_the_pitch_of_an_earlier_bar():
    melody = [60, 62, 64, 67, 62, 62, 60, 64] * 2
    features = compute_features([], melody)
    expected = np.equal.outer(melody[8:], PITCHES)
    assert (features["pitch 2 bars back"][8:] == expected).all()
    assert not features["pitch 4 bars back"].any()
    assert (features["vote pitch share"][11:].argmax(axis=1) == expected[3:].argmax(axis=1)).all()


@pytest.mark.parametrize("seed", range(3))
def test_examples_hold_the_likeliest_candidates_and_the_residuals_of_earlier_notes(seed):
    rng, alphabet = np.random.default_rng(seed), np.arange(60, 76)
    melodies = [rng.choice(alphabet, 20) for _ in range(4)]
    model, notes = create_model(melodies, alphabet), np.arange(40, 80)
    linear, count = mixture.load_shipped_weights().linear, len(FEATURE_NAMES)
    examples = model.collect_examples(notes, linear, len(notes))
    with model.extractor.hold_out(notes):
        [(_, features, _)] = model.extractor.iterate_batches(notes)
    residuals = np.zeros(count)
    for row, pitch in enumerate(np.concatenate(melodies[2:])):
        probabilities = softmax(linear.astype(float) @ features[:, row])
        shortlist = np.argsort(-probabilities)[:SHORTLIST_SIZE]
        listed, inputs = probabilities[shortlist], features[:, row, shortlist].T
        assert (examples.candidates[row, :, :count] == inputs).all()
        expected = [*listed, 1 - listed.sum()]
        assert np.exp(examples.logs[row]) == pytest.approx(expected, rel=1e-3)
        assert examples.targets[row] == min([*alphabet[shortlist], pitch].index(pitch), len(listed))
        residuals, expectations = residuals * (row % 20 > 0), listed @ inputs / listed.sum()
        expected = [*residuals, *expectations]
        assert examples.contexts[row, : 2 * count] == pytest.approx(expected, abs=1e-3)
        residuals *= 0.92
        if pitch in alphabet[shortlist]:
            residuals += features[:, row, pitch - 60] - expectations


def test_minimize_log_loss_agrees_with_a_generic_optimiser():
    rng = np.random.default_rng(0)
    examples, prior = rng.normal(size=(300, 4, 3)).astype(np.float32), np.array([0.5, 0, -1])
    examples[:, 0] += [1, -0.5, 0]

    def compute_loss(weights):
        return np.sum((weights - prior) ** 2) - log_softmax(examples @ weights, axis=1)[:, 0].sum()

    actual = minimize_log_loss(examples, prior, 2.0, 8)
    assert actual == pytest.approx(minimize(compute_loss, prior).x, abs=1e-3)


def test_fit_weights_adapts_to_the_training_lines_and_ignores_the_scored_ones(monkeypatch):
    monkeypatch.setattr(mixture, "MIN_FITTING_NOTE_COUNT", 1000)
    training = [make_midi_pitches(seed) for seed in range(40)]
    alphabet = sorted(set().union(*training))
    first, second = (
        create_model([scored, *training], alphabet).fit_weights(slice(0, len(scored)))
        for scored in (training[0], training[1][:20])
    )
    assert first.to_lists() == second.to_lists()

    def compute_mean_ic(weights):
        model = create_model([*map(make_midi_pitches, range(50, 70)), *training], alphabet, weights)
        return np.hstack([batch.measures[0] for batch in model.predict_notes(slice(0, 800))]).mean()

    assert compute_mean_ic(first) < compute_mean_ic(mixture.load_shipped_weights())


@pytest.mark.parametrize("line", range(9))
def test_adapted_prediction_ignores_the_note_and_later_notes(monkeypatch, line):
    monkeypatch.setattr(mixture, "MIN_FITTING_NOTE_COUNT", 100)
    rng, alphabet = np.random.default_rng(line), np.arange(60, 76)
    melodies = [rng.choice(alphabet, 30) for _ in range(9)]

    def predict_fold(suffix_size):
        """Predict two lines, the second of which has a random suffix after 10 fixed notes."""
        changed = np.append(melodies[line][:10], rng.choice(alphabet, suffix_size))
        lines = [*melodies[: line + 1], changed, *melodies[line + 1 :]]
        fold = slice(30 * line, 30 * (line + 1) + len(changed))
        batches = create_model(lines, alphabet).predict_notes(fold, True)
        return np.vstack([batch.distributions for batch in batches])

    first, second = predict_fold(3), predict_fold(200)
    np.testing.assert_allclose(first[:41], second[:41], rtol=1e-9)
    np.testing.assert_allclose(second.sum(axis=1), 1, rtol=1e-12)
