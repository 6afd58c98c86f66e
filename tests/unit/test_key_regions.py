"""The estimated changes of signature in MIDI that notates none."""

from itertools import pairwise, product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from notegram.music import key_regions
from score_factories import Note, get_work_row, make_score

CADENCE = [(48, 64, 67, 72), (53, 65, 69, 72), (55, 62, 67, 71), (48, 64, 67, 72)]


@given(
    st.lists(st.tuples(*[st.integers(-5, 5)] * 3), min_size=2, max_size=7),
    st.integers(0, 8),
    st.data(),
)
def test_fill_best_states_matches_exhaustive_search(rows, penalty, data):
    offsets = [0, data.draw(st.integers(1, len(rows) - 1)), len(rows)]
    states = np.empty(len(rows), np.int64)
    key_regions.fill_best_states(np.array(rows), np.array(offsets), penalty, states)

    def score_path(path, start):
        total = sum(rows[step][state] for step, state in enumerate(path, start))
        return total - penalty * sum(a != b for a, b in pairwise(path))

    for start, stop in pairwise(offsets):
        expected = max(score_path(path, start) for path in product(range(3), repeat=stop - start))
        assert score_path(states[start:stop].tolist(), start) == expected


def test_mark_opening_signature_keeps_return_and_separates_segments():
    shifts = np.repeat([0, 1, 0, 1], 3)
    midi = np.add.outer(shifts, CADENCE).ravel()
    bar = np.arange(len(midi)) // 4
    mask = key_regions.mark_opening_signature(bar // 36, bar, midi)
    assert mask.tolist() == np.repeat([True, False, True, True], 48).tolist()


def test_midi_that_ends_a_semitone_higher_has_its_opening_key():
    names = ["C", "C#", "D", "E-", "E", "F", "F#", "G", "G#", "A", "B-", "B"]
    chords = [np.add(chord, shift) for shift in [0] * 4 + [1] * 8 for chord in CADENCE]
    notes = [
        Note(4 * bar, 4, f"{names[midi % 12]}{midi // 12 - 1}")
        for bar, chord in enumerate(chords)
        for midi in chord
    ]
    bars = {"bar_onsets": range(0, 4 * len(chords), 4), "bar_numbers": range(1, len(chords) + 1)}
    work = get_work_row(make_score(notes, spelled=False, **bars))
    assert (work["tonic"], work["mode"]) == ("C", "major")
