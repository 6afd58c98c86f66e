"""Builds scores from the validated columns of a note table."""

from fractions import Fraction
from math import lcm

import numpy as np

from notegram import limits
from notegram.array_types import BoolArray, IntArray
from notegram.errors import ReadError
from notegram.music import pitch
from notegram.music.key_names import TONIC_OFFSETS
from notegram.music.score import GRACE, DeclaredKey, Score
from notegram.readers import note_cells
from notegram.readers.note_columns import EncodedColumn, NoteColumns

_ROUNDING_DIVISIONS = 2**7 * 3**2 * 5**3 * 7
"""Represents three decimals and the common tuplets exactly."""
_MISSING = np.iinfo(np.int64).min


def build_scores(columns: NoteColumns) -> list[Score]:
    """Return one score per distinct `work` of `columns`, in order of first appearance."""
    pitches, is_spelled = _resolve_pitches(columns)
    works = columns["work"]
    rows_by_work = np.split(
        np.argsort(works.indices, kind="stable"), np.bincount(works.indices).cumsum()[:-1]
    )
    # Labels 1, 2, 3... only repeat the work numbers.
    has_titles = any(
        label is not None and note_cells.match_integer(label) != number
        for number, label in enumerate(works.values, 1)
    )
    scores = []
    for label, rows in zip(works.values, rows_by_work, strict=True):
        score = Score(title=label if has_titles else None, spelled=bool(is_spelled[rows].all()))
        parts, score.part_names = _number_labels(columns["part"], rows)
        voices, _ = _number_labels(columns["voice"], rows)
        onsets, durations = _convert_times(score, columns, rows, int(parts.max()))
        fields = [parts, voices, onsets, durations, pitches[rows], pitches[rows]]
        score.notes = np.column_stack([*fields, GRACE * (durations == 0)]).ravel()
        # A grace note at a bar line may belong to the earlier bar.
        order = np.lexsort((durations > 0, onsets))
        _set_bars(score, columns["bar"], rows[order], onsets[order])
        _set_keys(score, columns, rows[order], onsets[order])
        scores.append(score)
    return scores


def _resolve_pitches(columns: NoteColumns) -> tuple[IntArray, BoolArray]:
    """Return each row's pitch code, and whether the table spells it."""
    names, numbers = columns["pitch"], columns["midi"]
    named = np.array([value[0] if value else _MISSING for value in names.values])[names.indices]
    is_spelled = np.array([bool(value and value[1]) for value in names.values])[names.indices]
    numbered = np.array(
        [
            _MISSING if value is None else note_cells.encode_unspelled(value)
            for value in numbers.values
        ]
    )[numbers.indices]
    has_name, has_number = named != _MISSING, numbered != _MISSING
    if len(rows := np.flatnonzero(~has_name & ~has_number)):
        raise ReadError(
            f"{columns.row_unit} {columns.row_numbers[rows[0]]}: the pitch is missing; "
            "remove the rows of rests"
        )
    differences = pitch.get_midi_number(numbered) - pitch.get_midi_number(named)
    differences[~(has_name & has_number)] = 0
    # `C-1` is both C flat 1 and the C of octave -1, which is 23 semitones lower.
    is_octave_sign = is_spelled & (differences == -23) & (pitch.get_midi_number(numbered) < 13)
    named[is_octave_sign] += pitch.encode_interval(-14, -23)
    if len(rows := np.flatnonzero((differences != 0) & ~is_octave_sign)):
        raise names.create_error(
            columns.row_numbers[rows[0]],
            list(names.texts)[names.indices[rows[0]]],
            f"contradicts midi {numbers.values[numbers.indices[rows[0]]]} (C4 is 60); "
            "remove one of the two columns",
        )
    return np.where(has_name, named, numbered), is_spelled


def _select_values(column: EncodedColumn, rows: IntArray) -> tuple[list, IntArray]:
    """Return the distinct values of `rows`, and each row's index into them."""
    if len(column.values) == 1:
        return column.values, np.zeros(len(rows), np.int64)
    distinct, indices = np.unique(column.indices[rows], return_inverse=True)
    return [column.values[index] for index in distinct.tolist()], indices


def _number_labels(column: EncodedColumn, rows: IntArray) -> tuple[IntArray, dict[int, str]]:
    """Return the part or voice number of each row and, if the labels are names, the names."""
    labels, indices = _select_values(column, rows)
    if labels == [None]:
        return indices + 1, {}
    numbers = [note_cells.match_integer(label or "") for label in labels]
    valid_numbers = [number for number in numbers if number in range(limits.MAX_PARTS)]
    if len(valid_numbers) == len(labels):
        return np.array(valid_numbers)[indices] + (0 in valid_numbers), {}
    ranks = np.unique(indices, return_index=True)[1].argsort().argsort() + 1
    names = {rank: label for rank, label in zip(ranks.tolist(), labels, strict=True) if label}
    return ranks[indices], names


def _convert_times(
    score: Score, columns: NoteColumns, rows: IntArray, part_count: int
) -> tuple[IntArray, IntArray]:
    """Set `score.divisions`, and return the onsets and durations of `rows` in ticks."""
    onsets, onset_indices = _select_values(columns["onset"], rows)
    durations, duration_indices = _select_values(columns["duration"], rows)
    divisions = 1
    for denominator in {value.denominator for value in onsets + durations}:
        divisions = min(lcm(divisions, denominator), limits.MAX_TICKS)
    max_time = max(abs(value.numerator) // value.denominator + 1 for value in onsets + durations)
    length = 3 * max_time  # an upper bound: shift of a negative onset, onset and duration
    if divisions * length * (part_count + 1) > limits.MAX_TICKS:
        divisions = _ROUNDING_DIVISIONS
        score.warnings.append(f"times were rounded to 1/{divisions:,} of a quarter note")
    score.divisions = divisions
    onset_ticks = _convert_to_ticks(onsets, divisions)
    if (first_onset := int(onset_ticks.min())) < 0:
        onset_ticks -= first_onset
        shift = Fraction(-first_onset, divisions)
        score.warnings.append(f"all onsets were increased by {shift}, since the first is negative")
    return onset_ticks[onset_indices], _convert_to_ticks(durations, divisions)[duration_indices]


def _convert_to_ticks(values: list[Fraction], divisions: int) -> IntArray:
    ratios = map(Fraction.as_integer_ratio, values)
    return np.array(
        [
            (numerator * divisions + denominator // 2) // denominator
            for numerator, denominator in ratios
        ]
    )


def _set_bars(score: Score, column: EncodedColumn, rows: IntArray, onsets: IntArray) -> None:
    """Start each bar at its first note. `rows` and `onsets` are sorted by onset."""
    numbers, indices = _select_values(column, rows)
    changes = np.flatnonzero(np.diff(indices, prepend=-1))
    bars = {
        onset: numbers[index]
        for onset, index in zip(onsets[changes].tolist(), indices[changes].tolist(), strict=True)
        if numbers[index] is not None
    }
    score.bar_onsets, score.bar_numbers = list(bars), list(bars.values())


def _set_keys(score: Score, columns: NoteColumns, rows: IntArray, onsets: IntArray) -> None:
    """Declare a key wherever `tonic` or `mode` changes. `rows` are sorted by onset."""
    tonics, tonic_indices = _select_values(columns["tonic"], rows)
    modes, mode_indices = _select_values(columns["mode"], rows)
    if tonics == modes == [None]:
        return
    keys: dict[int, DeclaredKey] = {}
    has_incomplete_key = False
    for index in np.flatnonzero(np.diff(tonic_indices * len(modes) + mode_indices, prepend=-1)):
        tonic, mode = tonics[tonic_indices[index]], modes[mode_indices[index]]
        if tonic is not None and mode is not None:
            onset = int(onsets[index]) if keys else 0
            keys.setdefault(onset, DeclaredKey(onset, tonic - TONIC_OFFSETS[mode], mode))
        has_incomplete_key |= (tonic is None) != (mode is None)
    score.keys = list(keys.values())
    if has_incomplete_key:
        score.warnings.append("a tonic without a mode, or a mode without a tonic, was ignored")
