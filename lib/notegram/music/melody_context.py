"""Further input of the melody model, for a melody that shares its part with the accompaniment."""

import numpy as np

from notegram.array_types import IntArray
from notegram.music.melody_features import NoteLinks
from notegram.music.note_graph import (
    PITCH_COUNT,
    PITCH_OFFSET,
    Float32Array,
    Neighborhoods,
    WorkNotes,
)
from notegram.music.note_groups import NoteGroups

_STEPS_PER_QUARTER = 12
_MAX_GAP_QUARTERS = 64
_MIN_REPEAT_LAG = 16 * _STEPS_PER_QUARTER
_REPEAT_LAG_COUNT = 4
_REGISTER_SEMITONES = 8
_SECTION_SPANS = ((-20, 0), (0, 20), (-80, 0), (0, 80), (-10_000, 10_000))
"""Windows of onsets that are long enough to tell a verse from an introduction or an interlude."""


def compute_line_context(
    notes: WorkNotes, links: NoteLinks, divisions: int
) -> tuple[Float32Array, list[Neighborhoods]]:
    """Return features and neighbourhoods of voice leading, register, metre and repetition.

    Args:
        notes: The notes.
        links: Their relations.
        divisions: The ticks per quarter note.
    """
    attacks, onsets = links.attacks, links.onsets
    gaps = np.minimum(np.diff(onsets, prepend=onsets[0]) / divisions, _MAX_GAP_QUARTERS)
    time = np.rint(gaps.cumsum() * _STEPS_PER_QUARTER).astype(np.int64)[attacks.index]
    # Keys are `pitch << time_bits | time`. The spare bit keeps a shifted time off the next pitch.
    time_bits = (int(time.max()) + _MIN_REPEAT_LAG).bit_length() + 1
    pitch = notes.midi + PITCH_OFFSET
    pitches = NoteGroups(pitch << time_bits | time, time_bits)
    features = [np.log2(notes.duration / divisions).clip(-3, 3) / 2]
    neighbors, line_neighbors, neighborhoods = [], [], []

    for distance in (-1, 1):
        rows = pitches.get_neighbor(distance)
        features.append(np.log2(1 + abs(time[rows] - time) / 3).clip(max=8) / 3)
        features.append(notes.duration[rows] == notes.duration)
        neighbors += [rows, attacks.get_neighbor(distance)]
    for distance in (-2, -1, 1, 2):
        rows, interval = attacks.find_nearest(attacks, distance * PITCH_COUNT)
        interval = interval.clip(-12, 12)
        features += [interval / 6, abs(interval) / 6, (interval != 0) & (abs(interval) <= 2)]
        if abs(distance) == 1:
            earlier_duration = notes.duration[rows] if distance < 0 else notes.duration
            overlap = earlier_duration - abs(notes.onset[rows] - notes.onset)
            features.append((overlap / divisions).clip(-1, 1))
            line_neighbors.append(rows)
    for shift, radius in ((0, 18), (_REGISTER_SEMITONES // 2, 48)):
        registers = NoteGroups((pitch + shift) // _REGISTER_SEMITONES << time_bits | time)
        bounds = registers.sorted_keys.searchsorted(
            registers.sorted_keys + np.array([[-radius], [radius + 1]])
        )
        neighborhoods.append(Neighborhoods(registers.order, [bounds[:, registers.rank]]))

    predecessor, successor = links.predecessors[0], links.successors[0]
    motif_keys = (pitch * PITCH_COUNT + pitch[predecessor]) * PITCH_COUNT + pitch[successor]
    for rows in (predecessor, successor):
        motif_keys = motif_keys * 64 + abs(time[rows] - time).clip(max=63)
    motifs = NoteGroups(motif_keys)
    repeat_features, repeat_rows = _find_repeats(notes, time, pitches, motifs)
    features += [*repeat_features, *_get_metre_features(notes, time)]
    section_ranges = [attacks.get_group_range(*span) for span in _SECTION_SPANS]
    pitch_class = notes.midi % 12
    features.append(np.bincount(pitch_class)[pitch_class] * (6 / len(pitch)))
    neighborhoods += [
        Neighborhoods(attacks.order, section_ranges),
        Neighborhoods(motifs.order, [motifs.bounds]),
        Neighborhoods.from_neighbors(neighbors),
        Neighborhoods.from_neighbors([*line_neighbors, *repeat_rows]),
    ]
    return np.array(features, np.float32), neighborhoods


def _get_metre_features(notes: WorkNotes, time: IntArray) -> list[np.ndarray]:
    """Return how much of the bass starts at each note's phase in periods of 1 to 4 quarters."""
    bass_durations = notes.duration * (notes.midi <= np.quantile(notes.midi, 0.2))
    sixteenths = (time + 1) // (_STEPS_PER_QUARTER // 4)
    features = []
    for period in (4, 8, 16):
        weights = np.bincount(sixteenths % period, bass_durations)
        features.append((weights / weights.max())[sixteenths % period])
    return features


def _find_repeats(
    notes: WorkNotes, time: IntArray, pitches: NoteGroups, motifs: NoteGroups
) -> tuple[list[np.ndarray], IntArray]:
    """Compare each note with the music at the most common time lags between equal motifs.

    Returns:
        Features, and the rows of each note's earlier and later repeat, shape `(2, note_count)`, at
        the most common lag at which it has one.
    """
    lags = np.concatenate([time[motifs.get_neighbor(distance)] - time for distance in (1, 2, 3)])
    lags, counts = np.unique(abs(lags[abs(lags) >= _MIN_REPEAT_LAG]), return_counts=True)
    common_lags = lags[np.argsort(-counts, kind="stable")[:_REPEAT_LAG_COUNT]]
    repeat_rows = np.tile(np.arange(len(time)), (2, 1))
    repeat_counts, equal_duration_counts = np.zeros((2, _REPEAT_LAG_COUNT, len(time)))
    for index, lag in reversed(list(enumerate(common_lags))):
        for direction, shift in enumerate((-lag, lag)):
            rows, error = pitches.find_nearest(pitches, shift)
            is_repeat = abs(error) <= 1
            repeat_counts[index] += is_repeat
            equal_duration_counts[index] += is_repeat & (notes.duration[rows] == notes.duration)
            np.copyto(repeat_rows[direction], rows, where=is_repeat)
    features = [
        *repeat_counts[:2],
        repeat_counts.sum(axis=0) / 3,
        equal_duration_counts.sum(axis=0) / 3,
        np.log2(motifs.bounds[1] - motifs.bounds[0]) / 2,
    ]
    return features, repeat_rows
