from itertools import pairwise
from math import log2
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from notegram.algorithms import ppm
from notegram.algorithms.context_tree import MelodyLayout
from notegram.algorithms.ppm_smoothing import ESCAPE_METHODS, UNBOUNDED, StoreSettings
from notegram.algorithms.ragged import get_offsets
from notegram.errors import NotegramError
from reference import ppm as reference
from reference.ppm import DEFAULT_VARIANTS, Variant

MOTIFS = st.sampled_from([[0], [1], [2], [3], [4], [0, 1, 2, 1], [0, 0, 0], [3, 1, 2, 1, 0, 4]])
MELODIES = st.lists(MOTIFS, min_size=1, max_size=7).map(lambda motifs: np.hstack(motifs).tolist())
LINES = st.lists(MELODIES, min_size=1, max_size=2)
FOLDS = st.lists(st.lists(LINES, min_size=1, max_size=3), min_size=1, max_size=3)
ORDER_BOUNDS = st.none() | st.integers(0, 5)
VARIANTS = st.builds(Variant, ORDER_BOUNDS, st.sampled_from("abcdx"), st.booleans(), st.booleans())


def cross_validate(folds, variants=DEFAULT_VARIANTS, stores="both", keep_distributions=False):
    """Predict each of `folds`, a list of lines, from the others."""
    lines = [line for fold in folds for line in fold]
    melodies = [melody for line in lines for melody in line]
    ends_line = np.array([index == len(line) - 1 for line in lines for index in range(len(line))])
    alphabet, targets = np.unique(np.concatenate(melodies), return_inverse=True)
    store_settings = [
        StoreSettings(UNBOUNDED if bound is None else bound, ESCAPE_METHODS[escape], *flags)
        for bound, escape, *flags in variants
    ]
    layout = MelodyLayout(get_offsets([*map(len, melodies)]), ends_line)
    model = ppm.PpmModel(targets, len(alphabet), layout, ppm.PpmSettings(*store_settings, stores))
    offsets = get_offsets([sum(len(melody) for line in fold for melody in line) for fold in folds])
    batches = [
        batch
        for start, stop in pairwise(offsets.tolist())
        for batch in model.predict_notes(slice(start, stop), keep_distributions)
    ]
    measures, distributions = zip(*batches, strict=True)
    return ppm.Predictions(np.hstack(measures), np.vstack(distributions))


@pytest.mark.parametrize("max_dense_size", [0, 256], ids=["sparse", "dense"])
@settings(max_examples=120)
@given(FOLDS, st.tuples(VARIANTS, VARIANTS), st.booleans(), st.sampled_from([1, 7, 1000]))
def test_predict_notes_matches_reference(max_dense_size, folds, variants, learns, batch_size):
    lines = [line for fold in folds for line in fold]
    fold_indices = [index for index, fold in enumerate(folds) for _ in fold]
    expected = reference.cross_validate(lines, fold_indices, variants, learns)
    with patch.multiple(
        ppm,
        _MAX_DENSE_ALPHABET_SIZE=max_dense_size,
        _PROBABILITY_BATCH_SIZE=0,
        _MIN_NOTE_BATCH_SIZE=batch_size,
    ):
        actual = cross_validate(folds, variants, "both+" if learns else "both").measures
    np.testing.assert_allclose(actual.T, expected, rtol=1e-9, atol=1e-9)


@given(FOLDS)
def test_predict_notes_ignores_copies_in_the_same_fold(folds):
    expected = cross_validate(folds).measures
    actual = cross_validate([[*folds[0], *folds[0][:1] * 3], *folds[1:]]).measures
    note_count = sum(map(len, folds[0][0]))
    assert (actual[:, :note_count] == expected[:, :note_count]).all()


def test_short_term_store_matches_worked_example():
    # After a b a c a, the context a has b and c once each: 1/4 each, and 1/2 escapes. Order 0 has
    # 3 tokens besides those, and 3 types: a gets 3/12, b and c 1/12, and 1/4 escapes to each.
    # That makes a 6/12, b 7/12 and c 7/12, of 20/12.
    predictions = cross_validate([[[[1, 2, 1, 3, 1, 2]]]], [Variant(1)] * 2, "stm", True)
    assert predictions.distributions[-1] == pytest.approx([6 / 20, 7 / 20, 7 / 20])


def test_long_term_store_is_uniform_without_another_fold():
    measures = cross_validate([[[[1, 2, 3, 1]]]]).measures
    assert measures[ppm.MEASURES.index("ic_ltm")] == pytest.approx([log2(3)] * 4)


@pytest.mark.parametrize("variant", [Variant(32), Variant(None, "a", exclusion=False)])
def test_measures_are_finite_for_a_long_run_of_one_note(variant):
    folds = [[[[60] * 3000 + [61]]], [[[60] * 3000]]]
    measures = cross_validate(folds, [variant] * 2).measures
    assert np.isfinite(measures).all()
    assert measures[0].argmax() == 3000


def test_predict_notes_raises_when_contexts_have_too_many_followers():
    melody = [symbol for index in range(1, 12_000) for symbol in (0, index)]
    with pytest.raises(NotegramError, match="above the limit of 5,000"):
        cross_validate([[[melody]]])
