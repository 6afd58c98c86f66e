"""The notes that the mixture predicts, and what is known about a melody after each of them."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from notegram.algorithms.ragged import get_parent_indices
from notegram.array_types import FloatArray, IntArray

Float32Array = NDArray[np.float32]

TICKS_PER_QUARTER = 48
_MAX_TICKS = 16 * TICKS_PER_QUARTER
_MAX_ONSET = 1 << 30  # fits 32 bits with a duration added


class NoteHistory(NamedTuple):
    """Arrays of shape (note_count,). An entry depends on no later note; times are in ticks."""

    targets: IntArray
    """The index of the pitch among the candidates."""
    pitches: IntArray
    tonics: IntArray
    """The tonic's pitch class, which is known before the note."""
    indices: IntArray
    """The number of earlier notes in the melody."""
    iois: IntArray
    onsets: IntArray
    """The time since the melody's first note."""
    durations: IntArray
    bar_lengths: IntArray
    """The length of the last completed bar, or 0 in the first bar."""
    bar_indices: IntArray
    """The number of bars before the one in which the note ends."""
    next_positions: IntArray
    """Where in the bar the note ends."""

    @classmethod
    def from_columns(
        cls, columns: dict[str, FloatArray], offsets: IntArray, alphabet: FloatArray
    ) -> Self:
        """Convert `symbol` and the attributes of scores, in melodies that start at `offsets`."""

        def convert_to_ticks(name: str) -> IntArray:
            ticks = np.rint(np.nan_to_num(columns[name], posinf=0) * TICKS_PER_QUARTER)
            return np.clip(ticks, 0, _MAX_TICKS).astype(np.int64)

        pitches, notes = columns["symbol"].astype(np.int64), np.arange(offsets[-1])
        starts = offsets[get_parent_indices(offsets)]
        iois, durations, positions = map(convert_to_ticks, ("ioi", "duration", "position"))
        # Rounding to ticks may leave a difference of one.
        starts_bar = (notes == starts) | (positions < np.roll(positions, 1) + iois - 1)
        bar_starts = np.maximum.accumulate(notes * starts_bar)
        bar_lengths = convert_to_ticks("bar_length")[bar_starts - 1] * (bar_starts > starts)
        bar_counts, ends = np.cumsum(starts_bar), positions + durations
        crosses_barline = (bar_lengths > 0) & (ends >= bar_lengths)
        times = np.cumsum(iois)
        return cls(
            targets=np.searchsorted(alphabet, pitches),
            pitches=pitches,
            tonics=(pitches - np.nan_to_num(columns["scale_degree"]).astype(np.int64)) % 12,
            indices=notes - starts,
            iois=iois,
            onsets=np.minimum(times - times[starts], _MAX_ONSET),
            durations=durations,
            bar_lengths=bar_lengths,
            bar_indices=bar_counts - bar_counts[starts] + crosses_barline,
            next_positions=np.where(crosses_barline, ends % np.maximum(bar_lengths, 1), ends),
        )

    def describe_notes(self) -> dict[str, IntArray]:
        """Return non-negative descriptions of each note, from which contexts are built."""
        pitches, is_first = self.pitches, self.indices == 0
        steps = pitches - np.roll(pitches, 1)
        notes = np.arange(len(pitches))
        next_tonics = np.roll(self.tonics, -1)  # the next note's context reads it, if there is one
        degrees_heard = np.zeros_like(pitches)
        for pitch_class in range(12):
            last_notes = np.maximum.accumulate(np.where(pitches % 12 == pitch_class, notes, -1))
            has_occurred = last_notes >= notes - self.indices
            degrees_heard |= has_occurred << (pitch_class - next_tonics) % 12
        contours = np.where(is_first, 0, np.sign(steps) + 2)
        grids = TICKS_PER_QUARTER // 2, TICKS_PER_QUARTER, 2 * _MAX_TICKS + 1
        return {
            "pitch": self.targets,
            "interval": np.where(is_first, 0, np.clip(steps, -24, 24) + 25),
            "contour": contours,
            "leap": np.where(is_first, 0, contours * 4 + np.minimum((abs(steps) + 1) // 2, 3)),
            "degree": (pitches - next_tonics) % 12,
            "degrees_heard": degrees_heard,
            "minor_third": degrees_heard >> 3 & 1,
            "duration": self.durations,
            "lengthening": np.sign(self.durations - np.roll(self.durations, 1)) * ~is_first + 1,
            "next_position": self.next_positions,
            "beat": np.sum([self.next_positions % grid == 0 for grid in grids], axis=0),
            "barline": (self.next_positions == 0).astype(np.int64),
            "phrase_bar": self.bar_indices % 4,
        }
