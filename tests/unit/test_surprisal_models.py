"""Properties that every model must have, and source viewpoints against their definition."""

from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from notegram.algorithms.context_tree import MelodyLayout
from notegram.algorithms.ragged import get_offsets
from notegram.config import Surprisal
from notegram.music.note_attributes import AttributedNotes
from notegram.stages import surprisal_models
from reference import ppm as reference

PITCHES = [55, 60, 62, 64, 67, 72]
DURATIONS = [Fraction(1, 3), Fraction(1, 2), Fraction(2, 3), Fraction(1), Fraction(2)]
BAR_LENGTH, TONIC = 2, 7
NOTES = st.tuples(st.sampled_from(PITCHES), st.sampled_from(DURATIONS))
MELODIES = st.lists(NOTES, min_size=1, max_size=16)
CORPORA = st.lists(MELODIES, min_size=1, max_size=4)
CONFIGS = [
    Surprisal(),
    Surprisal(model="idyom"),
    Surprisal(model="idyom", viewpoint="pitch,interval+duration_ratio,scale_degree+downbeat"),
    Surprisal(model="idyom", viewpoint="contour+ioi_ratio,interval_from_first+position"),
    Surprisal(model="mixture"),
]


def get_onsets(melody):
    return np.cumsum([0, *(duration for _, duration in melody[:-1])])


def predict_last_melody(config, melodies):
    """Return the distributions of the last of `melodies`, which are lists of (pitch, duration)."""
    pitches, durations = np.array([note for melody in melodies for note in melody], float).T
    columns = {
        "symbol": pitches,
        "scale_degree": (pitches - TONIC) % 12,
        "duration": durations,
        "ioi": np.hstack([[np.nan, *np.diff(get_onsets(melody))] for melody in melodies]),
        "position": np.hstack([get_onsets(melody) % BAR_LENGTH for melody in melodies]),
        "bar_length": np.full(len(pitches), BAR_LENGTH),
    }
    alphabets = {"symbol": PITCHES, "duration": DURATIONS, "ioi": DURATIONS}
    offsets = get_offsets([*map(len, melodies)])
    columns, alphabets = (
        {name: np.array(values, float) for name, values in arrays.items()}
        for arrays in (columns, alphabets)
    )
    model = surprisal_models.create_model(
        surprisal_models.apply_model_defaults(config),
        "score",
        AttributedNotes(columns, alphabets, offsets),
        MelodyLayout(offsets, np.ones(len(melodies), bool)),
    )
    batches = model.predict_notes(slice(*offsets[-2:].tolist()), True)
    return np.vstack([batch.distributions for batch in batches])


@pytest.mark.parametrize("config", CONFIGS, ids=lambda config: f"{config.model}-{config.viewpoint}")
@settings(max_examples=40)
@given(CORPORA, st.lists(NOTES, max_size=24), MELODIES, MELODIES)
def test_prediction_sums_to_one_and_ignores_the_note_and_later_notes(
    config, training, prefix, first_suffix, second_suffix
):
    first, second = (
        predict_last_melody(config, [*training, prefix + suffix])
        for suffix in (first_suffix, second_suffix)
    )
    np.testing.assert_allclose(first[: len(prefix) + 1], second[: len(prefix) + 1], rtol=1e-9)
    assert (first > 0).all()
    np.testing.assert_allclose(first.sum(axis=1), 1, rtol=1e-12)


DEFINITIONS = {
    "interval": lambda notes: notes[-1][0] - notes[-2][0],
    "contour+duration_ratio": lambda notes: (
        np.sign(notes[-1][0] - notes[-2][0]),
        notes[-1][1] / notes[-2][1],
    ),
    "interval_from_first+scale_degree+duration": lambda notes: (
        notes[-1][0] - notes[0][0],
        (notes[-1][0] - TONIC) % 12,
        notes[-1][1],
    ),
}


@pytest.mark.parametrize("viewpoint", DEFINITIONS)
@settings(max_examples=25)
@given(CORPORA, MELODIES)
def test_source_viewpoint_is_mapped_back_to_pitch_as_defined(viewpoint, training, melody):
    derive, store = DEFINITIONS[viewpoint], reference.Store(reference.Variant(None))

    def derive_symbols(notes):
        return [derive(notes[: index + 1]) for index in range(1, len(notes))]

    for notes in training:
        store.count_melody(derive_symbols(notes))
    expected = [[1 / len(PITCHES)] * len(PITCHES)]
    for index in range(1, len(melody)):
        values = [{derive([*melody[:index], (p, d)]) for d in DURATIONS} for p in PITCHES]
        pitch_counts = Counter(value for pitch_values in values for value in pitch_values)
        prediction = store.predict_symbol(derive_symbols(melody[:index]), pitch_counts)
        expected.append([sum(prediction[v] / pitch_counts[v] for v in row) for row in values])
    config = Surprisal(model="idyom", viewpoint=viewpoint, stores="ltm")
    np.testing.assert_allclose(predict_last_melody(config, [*training, melody]), expected, 1e-9)
