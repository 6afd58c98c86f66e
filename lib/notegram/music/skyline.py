"""The top line of each part (the skyline algorithm), and the lead line of each work."""

from collections import defaultdict

import numpy as np

from notegram.array_types import BoolArray, IntArray
from notegram.music.noteheads import Noteheads
from notegram.music.runs import find_run_starts
from notegram.music.score import Score
from notegram.music.ties import Ties

_NO_PITCH = np.iinfo(np.int16).min
_NEGLIGIBLE_RATIO = 10
_SHORT_PART_NOTE_COUNT = 20


def mark_top_lines(noteheads: Noteheads, ties: Ties) -> BoolArray:
    """Mark the highest note at each onset of each part, unless a held note is at least as high.

    Args:
        noteheads: The batch.
        ties: Its ties. Grace notes and tie continuations are never marked.
    """
    rows = (ties.is_attack & (noteheads.duration > 0)).nonzero()[0]
    is_top_line = np.zeros(len(noteheads), np.bool_)
    if not len(rows):
        return is_top_line
    time = noteheads.time[rows]
    end = time + ties.duration[rows]
    if not all(score.spelled for score in noteheads.scores):
        tolerances = [_get_legato_tolerance(score) for score in noteheads.scores]
        end -= noteheads.broadcast_score_values(tolerances)[rows]
    is_top_line[rows] = mark_highest_notes(time, end, noteheads.midi[rows])
    return is_top_line


def mark_highest_notes(onset: IntArray, end: IntArray, midi: IntArray) -> BoolArray:
    """Mark the highest note at each onset, unless a held note is at least as high.

    The arrays have shape `(note_count,)`, are not empty, and are sorted by `onset` and `midi`.
    """
    lowest = find_run_starts(onset)
    highest = np.concatenate([lowest[1:], [len(onset)]]) - 1
    chord_sizes = highest - lowest + 1
    held_pitch = get_highest_held_pitches(onset[highest], chord_sizes, end, midi.astype(np.int16))
    is_highest = np.zeros(len(onset), np.bool_)
    is_highest[highest[midi[highest] > held_pitch]] = True
    return is_highest


def mark_lead_lines(noteheads: Noteheads, is_top_line: BoolArray) -> BoolArray:
    """Mark the top line of each work's first part with lyrics, or else its first with notes.

    Args:
        noteheads: The batch.
        is_top_line: The result of `mark_top_lines`.
    """
    rows = is_top_line.nonzero()[0]
    starts = noteheads.find_part_starts(rows)
    works, parts = noteheads.work[rows[starts]].tolist(), noteheads.part[rows[starts]].tolist()
    sizes = np.diff(starts, append=len(rows)).tolist()
    note_counts_by_work = defaultdict[int, dict[int, int]](dict)
    for work, part, size in zip(works, parts, sizes, strict=True):
        note_counts_by_work[work][part] = size
    lead_parts = [0] * len(noteheads.scores)
    for work, note_counts in note_counts_by_work.items():
        lyric_counts = noteheads.scores[work].lyric_counts
        lead_parts[work] = min(find_parts_with_lyrics(note_counts, lyric_counts) or note_counts)
    return is_top_line & (noteheads.part == noteheads.broadcast_score_values(lead_parts))


def find_parts_with_lyrics(note_counts: dict[int, int], lyric_counts: dict[int, int]) -> list[int]:
    """Return the parts that have lyrics, except negligible ones such as an ossia staff.

    Args:
        note_counts: The number of top-line notes of each part of one work, in part order.
        lyric_counts: The work's `Score.lyric_counts`.
    """
    if not lyric_counts:
        return []
    max_lyric_count = max(lyric_counts.get(part, 0) for part in note_counts)
    min_lyric_count = max(max_lyric_count / _NEGLIGIBLE_RATIO, 1)
    min_note_count = min(max(note_counts.values()) / _NEGLIGIBLE_RATIO, _SHORT_PART_NOTE_COUNT)
    return [
        part
        for part, note_count in note_counts.items()
        if lyric_counts.get(part, 0) >= min_lyric_count and note_count >= min_note_count
    ]


def _get_legato_tolerance(score: Score) -> int:
    """Return the overlap to ignore, in ticks: under a sixteenth note in MIDI, otherwise 0."""
    return 0 if score.spelled else (score.divisions - 1) // 4


def get_highest_held_pitches(
    onsets: IntArray, chord_sizes: IntArray, end: IntArray, midi: np.ndarray
) -> np.ndarray:
    """Return, for each onset, the highest pitch that started earlier and has not ended.

    Args:
        onsets: The distinct onsets in ascending order, shape `(onset_count,)`.
        chord_sizes: The number of notes at each onset, shape `(onset_count,)`.
        end: The end of each note, in order of onset, shape `(note_count,)`.
        midi: The `int16` pitch of each note, shape `(note_count,)`.

    Returns:
        An `int16` array of shape `(onset_count,)`, with the type's minimum where no note is held.
    """
    held_pitch = np.full(len(onsets), _NO_PITCH, np.int16)
    next_onset = np.arange(1, len(onsets)).repeat(chord_sizes[:-1])
    held = (end[: len(next_onset)] > onsets[next_onset]).nonzero()[0]
    if not len(held):
        return held_pitch
    start, stop, midi = next_onset[held], onsets.searchsorted(end[held]), midi[held]
    # A sparse table in reverse: two blocks of width 2**level cover each range [start, stop), and
    # each level propagates its maxima to both halves of its blocks.
    levels = np.frexp(stop - start)[1] - 1
    for level in range(levels.max(), -1, -1):
        width = 1 << level
        held_pitch[width:] = np.maximum(held_pitch[width:], held_pitch[:-width])
        ranges = (levels == level).nonzero()[0]
        np.maximum.at(held_pitch, start[ranges], midi[ranges])
        np.maximum.at(held_pitch, stop[ranges] - width, midi[ranges])
    return held_pitch
