"""Detects MIDI parts that were played on an instrument, and quantises them."""

import numpy as np

from notegram.array_types import BoolArray, FloatArray, IntArray
from notegram.readers.midi.notated_timing import (
    REGULAR_SUBDIVISION,
    Resolution,
    get_notated_grid,
    round_to_step,
)

# The duple and the triple subdivision of a quarter note at each level, coarsest first.
_GRID_LEVELS = np.array([(4, 3), (8, 6), (16, 12), (32, 24)])
_CHORD_WINDOW_SECONDS = 0.04
_DEFAULT_TEMPO = 500_000  # microseconds per quarter note
# A program's articulation turns each note value into one duration, so a score has few of them.
_MAX_ARTICULATED_DURATIONS = 8
_MAX_FREE_DURATION_FRACTION = 0.15
_MIN_OFFSET_NOTE_COUNT = 32
_MIN_OFFSET_COHERENCE = 0.7


def find_performed_parts(
    statistics: list[list[int]],
    parts: IntArray,
    onsets: IntArray,
    ends: IntArray,
    resolution: Resolution,
) -> list[int]:
    """Return the numbers of the parts whose onsets or durations are not those of notation.

    Args:
        statistics: The `part_statistics` of `convert_notes`.
        parts: Each note's part number, shape `(note_count,)`.
        onsets: Each note's onset in file ticks.
        ends: Each note's end in file ticks.
        resolution: The output's resolution.
    """
    chance = get_notated_grid(resolution)[1]
    performed_parts = []
    for part, (note_count, on_grid_count, irregular_count) in enumerate(statistics):
        max_free_count = _MAX_FREE_DURATION_FRACTION * note_count
        if on_grid_count < note_count * (1 + chance) / 2 or (
            irregular_count > _MAX_ARTICULATED_DURATIONS + max_free_count
            and _count_free_durations((ends - onsets)[parts == part], resolution) > max_free_count
        ):
            performed_parts.append(part)
    return performed_parts


def _count_free_durations(file_durations: IntArray, resolution: Resolution) -> int:
    """Count the notes with an irregular duration other than the most frequent few."""
    quarter, file_tick = resolution
    durations, counts = np.unique(file_durations * file_tick, return_counts=True)
    errors = abs(round_to_step(durations, quarter // REGULAR_SUBDIVISION) - durations)
    return int(np.sort(counts[errors > file_tick])[:-_MAX_ARTICULATED_DURATIONS].sum())


def estimate_grid_offset(onsets: IntArray, quarter: int) -> int:
    """Return the constant by which `onsets` are displaced from the sixteenth-note grid, or 0.

    An offset under 1/24 of a quarter note is reported as 0: it cannot turn a sixteenth into a
    triplet, so rounding removes it.

    Args:
        onsets: Onsets in ticks, shape `(note_count,)`.
        quarter: Ticks per quarter note.
    """
    step = quarter // 4
    angles = (onsets % step * (2 * np.pi / step)).astype(np.float32)
    mean = complex(np.cos(angles).mean(), np.sin(angles).mean())
    offset = round(np.angle(mean) / (2 * np.pi) * step)
    is_reliable = len(onsets) >= _MIN_OFFSET_NOTE_COUNT and abs(mean) >= _MIN_OFFSET_COHERENCE
    return offset if is_reliable and 24 * abs(offset) >= quarter else 0


def quantise_performance(
    onsets: IntArray, ends: IntArray, quarter: int, tempos: dict[int, int]
) -> tuple[IntArray, IntArray]:
    """Group notes into chords, and round them to the coarsest grid that keeps the chords apart.

    Args:
        onsets: Onsets in ticks, shape `(note_count,)`.
        ends: Ends in ticks, shape `(note_count,)`.
        quarter: Ticks per quarter note.
        tempos: Microseconds per quarter note, by the tick at which each tempo starts.

    Returns:
        The quantised onsets and ends.
    """
    order = onsets.argsort(kind="stable")
    chords = np.empty_like(onsets)
    chords[order] = _number_chords(_convert_to_seconds(onsets[order], quarter, tempos))
    chord_times = np.rint(np.bincount(chords, onsets) / np.bincount(chords)).astype(np.int64)
    triple_beats = _find_triple_beats(chord_times, quarter)
    chord_onsets, chord_steps = _quantise_chords(chord_times, triple_beats, quarter)
    onsets, steps = chord_onsets[chords], chord_steps[chords]
    levels = np.searchsorted(_GRID_LEVELS[:-1, 0], quarter // steps)
    is_triple = np.isin(ends // quarter, triple_beats)
    ends = round_to_step(ends, _get_steps(levels, is_triple, quarter))
    return onsets, np.where(ends > onsets, ends, onsets + steps)


def _convert_to_seconds(times: IntArray, quarter: int, tempos: dict[int, int]) -> FloatArray:
    change_times, microseconds = np.array(sorted(({0: _DEFAULT_TEMPO} | tempos).items())).T
    seconds_per_tick = microseconds / 1e6 / quarter
    change_seconds = np.append(0, np.cumsum(np.diff(change_times) * seconds_per_tick[:-1]))
    indices = change_times.searchsorted(times, "right") - 1
    return change_seconds[indices] + (times - change_times[indices]) * seconds_per_tick[indices]


def _number_chords(seconds: FloatArray) -> list[int]:
    """Return a chord index for each ascending time; a chord's window opens at its first note."""
    indices, index, window_end = [], -1, -1.0
    for time in seconds.tolist():
        if time > window_end:
            index, window_end = index + 1, time + _CHORD_WINDOW_SECONDS
        indices.append(index)
    return indices


def _find_triple_beats(chord_times: IntArray, quarter: int) -> IntArray:
    """Return the beats whose rounding error is under half as large with triplet eighths."""
    beats, beat_indices = np.unique(chord_times // quarter, return_inverse=True)
    duple_errors, triple_errors = (
        np.bincount(beat_indices, abs(round_to_step(chord_times, step) - chord_times))
        for step in quarter // _GRID_LEVELS[0]
    )
    return beats[2 * triple_errors < duple_errors]


def _get_steps(levels: IntArray, is_triple: BoolArray, quarter: int) -> IntArray:
    return (quarter // _GRID_LEVELS)[levels, is_triple.astype(np.int64)]


def _quantise_chords(
    chord_times: IntArray, triple_beats: IntArray, quarter: int
) -> tuple[IntArray, IntArray]:
    """Return each chord's onset and grid step, refining the beats in which two chords collide."""
    beats, levels = chord_times // quarter, np.zeros_like(chord_times)
    is_triple = np.isin(beats, triple_beats)
    for _ in _GRID_LEVELS:
        steps = _get_steps(levels, is_triple, quarter)
        onsets = round_to_step(chord_times, steps)
        collisions = (np.diff(onsets) <= 0).nonzero()[0]
        if not len(collisions):
            break
        levels += np.isin(beats, np.append(beats[collisions], beats[collisions + 1]))
    return onsets, steps
