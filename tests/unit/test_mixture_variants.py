"""The votes from variants against a literal implementation."""

from dataclasses import dataclass

import numpy as np
import pytest

from notegram.algorithms.mixture_history import NoteHistory
from notegram.algorithms.mixture_variants import FEATURE_NAMES, VariantIndex
from notegram.algorithms.ragged import get_offsets

ALPHABET = np.arange(60, 66)


@dataclass(frozen=True)
class Note:
    pitch: int
    onset: int
    duration: int


@dataclass
class Alignment:
    melody: list[Note]
    index: int
    time: int
    shift: int
    scores: list[float]
    """One per compared note, the latest first."""

    def sum_scores(self, decay):
        return sum(score * decay**lag for lag, score in enumerate(self.scores))


def create_melody(pitches, durations):
    onsets = np.cumsum(durations) - durations
    return [Note(*map(int, values)) for values in zip(pitches, onsets, durations, strict=True)]


def compute_votes(melodies):
    """Return the features of the last of `melodies`, which are in C and have one long bar."""
    notes = [note for melody in melodies for note in melody]
    pitches, onsets, durations = np.array([[*vars(note).values()] for note in notes], float).T
    columns = {"symbol": pitches, "scale_degree": pitches % 12, "position": onsets / 48}
    columns |= {"duration": durations / 48, "bar_length": np.full(len(notes), np.inf)}
    columns["ioi"] = np.where(onsets, np.diff(onsets, prepend=0) / 48, np.nan)
    offsets = get_offsets([*map(len, melodies)])
    index = VariantIndex(NoteHistory.from_columns(columns, offsets, ALPHABET))
    index.select_training_notes(np.arange(len(notes)) < offsets[-2])
    output = np.empty((len(FEATURE_NAMES), len(melodies[-1]), len(ALPHABET)), np.float32)
    index.fill_features(np.arange(*offsets[-2:]), ALPHABET, output)
    return output


def find_sounding_index(melody, time):
    return max(index for index, note in enumerate(melody) if note.onset <= time)


def get_sort_keys(past):
    last = past[-1]
    times = range(last.onset + last.duration - 48, -1, -48)
    on_beats = [last.pitch - past[find_sounding_index(past, time)].pitch for time in times]
    intervals = np.diff([note.pitch for note in past])[::-1].tolist()
    return intervals[:12], [min(last.duration // 24, 3), *on_beats[:12]]


def match_note(melody, pitch, time, adjacent):
    """Return the index and the time in `melody` at which `pitch` is aligned, and its score."""
    index = find_sounding_index(melody, time)
    is_on_onset = melody[index].onset == time
    if melody[index].pitch == pitch:
        return index, time, 1 if is_on_onset else 0.5
    if melody[adjacent].pitch == pitch:
        return adjacent, melody[adjacent].onset, 0.3
    return index, time, -0.9 if is_on_onset else -0.4


def align_passage(past, melody, start):
    shift = past[-1].pitch - melody[start].pitch
    scores, index, delay = [], start, melody[start].onset - past[-1].onset
    for note in past[::-1]:
        if note.onset + delay < 0 or sum(score < 0.5 for score in scores) == 3:
            break
        index, time, score = match_note(
            melody, note.pitch - shift, note.onset + delay, max(index - 1, 0)
        )
        scores, delay = [*scores, score], time - note.onset
    return Alignment(melody, start, melody[start].onset, shift, scores)


def list_neighbours(training, past):
    for order in range(2):
        entries = [
            (get_sort_keys(melody[: index + 1])[order], melody, index)
            for melody in training
            for index in range(len(melody) - 1)
        ]
        entries.sort(key=lambda entry: entry[0])
        rank = sum(key <= get_sort_keys(past)[order] for key, _, _ in entries)
        yield from (entry[1:] for entry in entries[max(rank - 6, 0) : rank + 6])


def count_literal_votes(alignments, last):
    votes, totals = np.zeros((2, 2, 128)), np.ones((2, 2, 1))
    for item in alignments:
        note, end = item.melody[item.index], item.time + last.duration
        bonus = (note.duration == last.duration) + (item.shift == 0) - 6.5
        bonus += note.onset + note.duration == last.onset + last.duration
        recent = 1.5 * item.sum_scores(0.7) + bonus
        overall = 0.7 * item.sum_scores(0.95) + bonus + 1.5 * (item.time == last.onset)
        aligned = [other for other in item.melody if other.onset + other.duration > end]
        for kind, voters in enumerate((aligned, item.melody[item.index + 1 :])):
            if voters:
                scale = 0.2 if kind == 0 and voters[0].onset < end else 1
                votes[kind, :, voters[0].pitch + item.shift] += scale * np.exp([recent, overall])
                totals[kind, :, 0] += np.exp([recent, overall])
    return np.vstack([(votes / totals).reshape(4, -1), votes.reshape(4, -1) + 1])[:, ALPHABET]


@pytest.mark.parametrize("seed", range(20))
def test_votes_match_the_literal_definition(seed):
    rng = np.random.default_rng(seed)
    *training, melody = (
        create_melody(rng.choice(ALPHABET, size), rng.choice([24, 48, 72], size))
        for size in (*rng.integers(1, 11, seed % 5), 10)
    )
    actual, alignments = compute_votes([*training, melody]), []
    for count in range(1, len(melody)):
        past, last = melody[:count], melody[count - 1]
        for item in alignments:
            time = item.time + last.onset - past[-2].onset
            item.index, item.time, score = match_note(
                item.melody, last.pitch - item.shift, time, item.index + 1
            )
            item.scores.insert(0, score)
        alignments = [item for item in alignments if item.index + 1 < len(item.melody)]
        for other, index in list_neighbours(training, past):
            if not any(item.melody is other and item.index == index for item in alignments):
                alignments.append(align_passage(past, other, index))
        expected = count_literal_votes(alignments, last)
        np.testing.assert_allclose(actual[:, count], expected, rtol=1e-4)
        alignments = sorted(alignments, key=lambda item: -item.sum_scores(0.95))[:6]


def test_a_transposed_variant_is_followed_across_a_passing_note():
    variant = create_melody([61, 65, 63, 62, 61, 65, 63, 61, 62], [48] * 9)
    melody = create_melody([60, 64, 62, 61, 60, 62, 64, 62, 60], [48] * 4 + [24] * 2 + [48] * 3)
    shares = compute_votes([variant, melody])[FEATURE_NAMES.index("variant aligned overall share")]
    assert ALPHABET[shares[6:].argmax(axis=1)].tolist() == [64, 62, 60]
