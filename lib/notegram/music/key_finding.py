"""Key estimation: a linear model over pitch-class profiles and cadence notes.

`python -m bench.keys --fit` writes the weights. Scoring uses integer arithmetic, so that the choice
between two keys of nearly equal score does not depend on the batch or the machine.
"""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from notegram.array_types import BoolArray, IntArray
lazy from notegram.music import key_regions

WEIGHTS_PATH = Path(__file__).with_name("key_weights.json")
TEXTURES = ("voices", "single line", "voices without signature")
"""The sets of weights. The last is for polyphonic MIDI without a key signature."""
MODES = ("major", "minor")
FEATURES = (
    "duration",
    "presence",
    "downbeats",
    "bass",
    "opening",
    "close",
    "first melody note",
    "last melody note",
    "first bass note",
    "last bass note",
    "first half",
    "melody duration",
    "phrase ends",
    "low notes",
    "first sixth",
    "melody inter-onset",
)
"""The last six are only for the last of `TEXTURES`."""
FEATURE_SCALE = 1000
"""The fixed-point scale of the features, which are from 0 to 1."""
WEIGHT_SCALE = 100
LOG_ODDS_UNIT = FEATURE_SCALE * WEIGHT_SCALE
"""The difference between two key scores at which their odds are e to 1."""
NO_PITCH_CLASS = 12

_SENTINEL = 1 << 62
_BOUNDARY_BAR_COUNT = 2
_PHRASE_END_RATIO = 4
_LOW_NOTE_SEMITONES = 9


class SegmentNotes(NamedTuple):
    """The sounding notes of key segments, without grace notes; arrays of shape `(note_count,)`."""

    segment_count: int
    segment: IntArray
    onset: IntArray
    duration: IntArray
    midi: IntArray
    bar: IntArray
    """A bar index that is unique across works."""
    is_downbeat: BoolArray
    is_melody: BoolArray

    def filter_segments(self, mask: BoolArray) -> SegmentNotes:
        """Keep the segments where `mask`, shape `(segment_count,)`, is true, and renumber them."""
        if mask.all():
            return self
        notes = self.take_rows(mask[self.segment].nonzero()[0])
        new_indices = mask.cumsum() - 1
        return notes._replace(segment_count=int(mask.sum()), segment=new_indices[notes.segment])

    def take_rows(self, rows: IntArray) -> SegmentNotes:
        """Keep the notes with the indices `rows`, and all segments."""
        columns: tuple[np.ndarray, ...] = self[1:]
        return SegmentNotes(self.segment_count, *(column[rows] for column in columns))

    def count_pitch_classes(
        self, rows: IntArray | slice = slice(None), weights: IntArray | None = None
    ) -> np.ndarray:
        """Return a histogram, shape `(segment_count, 12)`, of `rows` with one weight each."""
        bins = self.segment[rows] * 12 + self.midi[rows] % 12
        return np.bincount(bins, weights, self.segment_count * 12).reshape(-1, 12)

    def reduce_segments(
        self, ufunc: np.ufunc, values: IntArray, rows: IntArray | slice = slice(None)
    ) -> IntArray:
        """Reduce `values[rows]` by segment with `ufunc`, which is `np.minimum` or `np.maximum`."""
        initial = _SENTINEL if ufunc is np.minimum else -_SENTINEL
        result = np.array([initial]).repeat(self.segment_count)
        ufunc.at(result, self.segment[rows], values[rows])
        return result


def mark_single_lines(notes: SegmentNotes) -> BoolArray:
    """Mark the segments in which over three quarters of `notes` belong to the melody."""
    melody_counts = np.bincount(notes.segment[notes.is_melody], minlength=notes.segment_count)
    return 4 * melody_counts > 3 * np.bincount(notes.segment, minlength=notes.segment_count)


def get_melody_pitch_class(notes: SegmentNotes, ufunc: np.ufunc) -> IntArray:
    """Return the pitch class of one melody note of each segment, or `NO_PITCH_CLASS`.

    Args:
        notes: The segments' notes.
        ufunc: `np.minimum` for the first note, or `np.maximum` for the last.
    """
    rows = notes.is_melody.nonzero()[0]
    packed = notes.reduce_segments(ufunc, notes.onset * 16 + notes.midi % 12, rows)
    return _unpack_pitch_class(packed, 16)


def get_last_bass_pitch_class(notes: SegmentNotes) -> IntArray:
    """Return the pitch class of the lowest of `notes` that sounds at each segment's last onset."""
    last_onset = notes.reduce_segments(np.maximum, notes.onset)
    rows = (notes.onset + notes.duration > last_onset[notes.segment]).nonzero()[0]
    return _unpack_pitch_class(notes.reduce_segments(np.minimum, notes.midi, rows), 12)


def _unpack_pitch_class(values: IntArray, modulus: int) -> IntArray:
    return np.where(abs(values) == _SENTINEL, NO_PITCH_CLASS, values % modulus)


def extract_key_features(notes: SegmentNotes, texture: str) -> IntArray:
    """Return the `FEATURES` of one of `TEXTURES`, shape `(segment_count, feature_count, 12)`."""
    lacks_signature = texture == TEXTURES[-1]
    if lacks_signature and len(notes.bar):
        # No key change is notated either, and many songs end in another key than they start in.
        bar = notes.bar + notes.segment
        mask = key_regions.mark_opening_signature(notes.segment, bar, notes.midi)
        notes = notes.take_rows(mask.nonzero()[0])
    bars_after_start = notes.bar - notes.reduce_segments(np.minimum, notes.bar)[notes.segment]
    bars_before_end = notes.reduce_segments(np.maximum, notes.bar)[notes.segment] - notes.bar
    opening = (bars_after_start < _BOUNDARY_BAR_COUNT).nonzero()[0]
    close = (bars_before_end < _BOUNDARY_BAR_COUNT).nonzero()[0]
    histograms = [
        notes.count_pitch_classes(weights=notes.duration),
        np.sqrt(notes.count_pitch_classes()),
        notes.count_pitch_classes(notes.is_downbeat.nonzero()[0]),
        notes.count_pitch_classes(_find_lowest_in_bars(notes)),
        notes.count_pitch_classes(opening, notes.duration[opening]),
        notes.count_pitch_classes(close, notes.duration[close]),
    ]
    boundary_notes = [
        get_melody_pitch_class(notes, np.minimum),
        get_melody_pitch_class(notes, np.maximum),
        _unpack_pitch_class(notes.reduce_segments(np.minimum, notes.midi, opening), 12),
        get_last_bass_pitch_class(notes),
    ]
    histograms += list(np.array(boundary_notes)[:, :, None] == np.arange(12))
    if lacks_signature:
        histograms += _count_song_features(notes)
    counts = np.array(histograms, np.float64)
    profiles = counts / np.maximum(counts.sum(axis=2, keepdims=True), 1)
    if lacks_signature:
        profiles = np.sqrt(profiles)
    return np.rint(profiles * FEATURE_SCALE).astype(np.int64).swapaxes(0, 1)


def _count_song_features(notes: SegmentNotes) -> list[np.ndarray]:
    """Return the histograms of the last six `FEATURES`, for music without a clear cadence."""
    start = notes.reduce_segments(np.minimum, notes.onset)[notes.segment]
    end = notes.reduce_segments(np.maximum, notes.onset)[notes.segment]
    first_half = (2 * notes.onset <= start + end).nonzero()[0]
    first_sixth = (6 * (notes.onset - start) <= end - start).nonzero()[0]
    # A phrase ends on a melody note whose inter-onset interval is several times the mean.
    melody = notes.is_melody.nonzero()[0]
    segment = notes.segment[melody]
    is_last = np.diff(segment, append=-1) != 0
    gaps = np.diff(notes.onset[melody], append=0) * ~is_last
    mean_gaps = np.bincount(segment, gaps)[segment] / np.bincount(segment)[segment]
    max_gaps = _PHRASE_END_RATIO * mean_gaps
    is_phrase_end = is_last | (gaps > max_gaps)
    pitch_sums, note_counts = np.bincount(notes.segment, notes.midi), np.bincount(notes.segment)
    mean_pitch = pitch_sums[notes.segment] / note_counts[notes.segment]
    low_notes = (notes.midi < mean_pitch - _LOW_NOTE_SEMITONES).nonzero()[0]
    return [
        notes.count_pitch_classes(first_half, notes.duration[first_half]),
        notes.count_pitch_classes(melody, notes.duration[melody]),
        notes.count_pitch_classes(melody[is_phrase_end]),
        notes.count_pitch_classes(low_notes, notes.duration[low_notes]),
        notes.count_pitch_classes(first_sixth, notes.duration[first_sixth]),
        notes.count_pitch_classes(melody, np.where(is_phrase_end, max_gaps, gaps)),
    ]


def _find_lowest_in_bars(notes: SegmentNotes) -> IntArray:
    bar = notes.bar + notes.segment  # both ascend in time, so a key change splits its bar
    lowest = np.full(bar.max(initial=0) + 1, _SENTINEL)
    np.minimum.at(lowest, bar, notes.midi)
    return (notes.midi == lowest[bar]).nonzero()[0]


def expand_to_all_keys(weights: np.ndarray) -> np.ndarray:
    """Rotate `weights`, shape `(2, feature_count, 12)`, to a matrix `(feature_count * 12, 24)`."""
    by_tonic = np.stack([np.roll(weights, tonic, axis=2) for tonic in range(12)], axis=1)
    return by_tonic.reshape(24, -1).T


@cache
def load_weights(texture: str) -> IntArray:
    """Return the weights for one of `TEXTURES`, shape `(feature_count * 12, 24)`."""
    stored = json.loads(WEIGHTS_PATH.read_bytes())[texture]
    return expand_to_all_keys(np.array([list(stored[mode].values()) for mode in MODES]))


@cache
def load_count_weights() -> np.ndarray:
    """Return a matrix, shape `(12, 24)`, that scores keys from pitch-class counts alone."""
    weights = load_weights("single line").reshape(-1, 12, 24).astype(np.float64)
    return weights[FEATURES.index("duration")] + weights[FEATURES.index("presence")]


def score_keys(notes: SegmentNotes, is_unlabelled_midi: BoolArray | bool = False) -> IntArray:
    """Return scores, shape `(segment_count, 24)`, of C major to B major and C minor to B minor.

    Args:
        notes: The segments' notes.
        is_unlabelled_midi: Whether each segment has neither pitch spelling nor a key signature.
    """
    texture_indices = np.where(mark_single_lines(notes), 1, 2 * is_unlabelled_midi)
    scores = np.empty((notes.segment_count, 24), np.int64)
    for index, texture in enumerate(TEXTURES):
        if (mask := texture_indices == index).any():
            features = extract_key_features(notes.filter_segments(mask), texture)
            scores[mask] = features.reshape(len(features), -1) @ load_weights(texture)
    return scores
