"""Checking a major key that may be the format's default against the notes."""

import numpy as np

from notegram.array_types import BoolArray, IntArray
from notegram.music import key_finding, pitch
from notegram.music.key_finding import LOG_ODDS_UNIT, SegmentNotes
from notegram.music.key_names import MODES, TONIC_OFFSETS

_MAJOR, _MINOR = MODES.index("major"), MODES.index("minor")
_MIN_LOG_ODDS = {"minor": 1.0, "dorian": 1.0, "phrygian": 1.0, "mixolydian": 2.5}
"""The evidence for a tune's final, against the stated tonic, at which it is in each mode."""
_MIN_RELATIVE_MINOR_LOG_ODDS = 1.0
_MIN_TUNE_NOTE_COUNT = 16


def check_default_majors(
    notes: SegmentNotes, tonic: IntArray, is_last: BoolArray
) -> tuple[IntArray, IntArray]:
    """Return each segment's shift of the tonic in fifths, and its index into `MODES`.

    Args:
        notes: The notes of the segments to check.
        tonic: The pitch class of each stated major tonic; shape `(segment_count,)`.
        is_last: Whether each segment ends its work rather than at a key change.
    """
    rows = np.arange(notes.segment_count)
    shift, mode = np.zeros(len(rows), np.int64), np.full(len(rows), _MAJOR)
    counts = notes.count_pitch_classes()
    is_single_line = key_finding.mark_single_lines(notes)
    final = key_finding.get_melody_pitch_class(notes, np.maximum)
    is_parallel = is_single_line & (counts[rows, (tonic + 3) % 12] > counts[rows, (tonic + 4) % 12])
    mode[is_parallel] = _MINOR

    may_be_modal = is_single_line & is_last & ~is_parallel & (final != tonic)
    may_be_modal &= counts.sum(axis=1) >= _MIN_TUNE_NOTE_COUNT
    if may_be_modal.any():
        shift[may_be_modal], mode[may_be_modal] = _find_modes_of_finals(
            notes.filter_segments(may_be_modal), tonic[may_be_modal], final[may_be_modal]
        )

    relative_tonic = (tonic + 9) % 12
    is_relative = ~is_single_line & is_last & (final == relative_tonic)
    if is_relative.any():
        is_relative &= key_finding.get_last_bass_pitch_class(notes) == relative_tonic
    # A segment that stops at a key change has no final cadence, so all its notes decide.
    if (has_no_cadence := ~is_single_line & ~is_last).any():
        scores = key_finding.score_keys(notes)
        log_odds = (scores[rows, 12 + relative_tonic] - scores[rows, tonic]) / LOG_ODDS_UNIT
        is_relative |= has_no_cadence & (log_odds > _MIN_RELATIVE_MINOR_LOG_ODDS)
    shift[is_relative], mode[is_relative] = TONIC_OFFSETS["minor"], _MINOR
    return shift, mode


def _find_modes_of_finals(
    notes: SegmentNotes, tonic: IntArray, final: IntArray
) -> tuple[IntArray, IntArray]:
    """Return `check_default_majors` for tunes whose `final` is not the stated `tonic`."""
    rows = np.arange(notes.segment_count)
    shift, mode = np.zeros(len(rows), np.int64), np.full(len(rows), _MAJOR)
    scores, durations = (
        key_finding.score_keys(notes),
        notes.count_pitch_classes(weights=notes.duration),
    )
    # The last note dominates the scores, so the final and its fifth must also prevail overall.
    fifth_durations = durations + np.roll(durations, -7, axis=1)
    is_prevalent = fifth_durations[rows, final] > fifth_durations[rows, tonic]
    has_minor_seventh = durations[rows, (final + 10) % 12] > durations[rows, (final + 11) % 12]
    for name, min_log_odds in _MIN_LOG_ODDS.items():
        is_major = name == "mixolydian"
        log_odds = (scores[rows, final + 12 * (not is_major)] - scores[rows, tonic]) / LOG_ODDS_UNIT
        is_in_mode = (final - tonic) % 12 == pitch.get_pitch_class(TONIC_OFFSETS[name])
        is_in_mode &= (
            is_prevalent & (log_odds > min_log_odds) & (has_minor_seventh | (not is_major))
        )
        shift[is_in_mode], mode[is_in_mode] = TONIC_OFFSETS[name], MODES.index(name)
    return shift, mode
