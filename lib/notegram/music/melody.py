"""The default melody of each work: its single line, its sung line, or the model's prediction."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from notegram.array_types import BoolArray, IntArray
from notegram.music import skyline
from notegram.music.note_kernel import NoteKernel
from notegram.music.runs import find_run_starts
from notegram.music.score import Score
lazy from notegram.music import instruments, melody_decoding, melody_model
lazy from notegram.music.note_graph import WorkNotes

_MAX_ENSEMBLE_PART_COUNT = 6
"""Several vocal parts with more instrumental parts than this are a choral work, not a song."""
_MIN_MODEL_NOTE_COUNT = 32
"""A shorter work gives the model too little context, so its highest part is the melody."""
_MAX_FEW_PART_COUNT = 3
_CONTINUO_FAMILIES = ("low strings", "bassoon", "keyboard")


class BatchNotes(NamedTuple):
    """Arrays of shape `(notehead_count,)`, sorted by work, part, onset and pitch."""

    work: IntArray
    part: IntArray
    onset: IntArray
    duration: IntArray
    """The sounding duration; 0 for grace notes and tie continuations."""
    midi: IntArray
    is_top_line: BoolArray
    is_lead: BoolArray

    def take_rows(self, rows: IntArray | BoolArray) -> BatchNotes:
        return BatchNotes._make(column[rows] for column in self)


def mark_melodies(notes: BatchNotes, scores: Sequence[Score]) -> BoolArray:
    """Mark the notes that `--melody auto` selects: at most one at each onset of a work.

    Args:
        notes: The noteheads of a batch.
        scores: The scores that `notes.work` indexes, for their divisions and part information.
    """
    is_note = notes.duration > 0
    offsets = notes.work.searchsorted(np.arange(len(scores) + 1))
    note_counts, top_counts, lead_counts = (
        np.diff(mask.nonzero()[0].searchsorted(offsets))
        for mask in (is_note, notes.is_top_line, notes.is_lead)
    )
    is_single_line = (top_counts == lead_counts) & (4 * lead_counts > 3 * note_counts)
    is_melody = notes.is_lead.copy()
    NoteKernel.note_count += int(note_counts[~is_single_line].sum())
    for work in np.flatnonzero(~is_single_line & (note_counts > 0)).tolist():
        rows = offsets[work] + is_note[offsets[work] : offsets[work + 1]].nonzero()[0]
        is_melody[rows] = _mark_melody(notes.take_rows(rows), scores[work])
    return is_melody


def _mark_melody(notes: BatchNotes, score: Score) -> BoolArray:
    """Mark the melody of one work that is not a single line; all `notes` have a duration."""
    top_parts = notes.part[notes.is_top_line]
    starts = find_run_starts(top_parts)
    sizes = np.bincount(top_parts)[top_parts[starts]]
    note_counts = dict(zip(top_parts[starts].tolist(), sizes.tolist(), strict=True))
    mean_pitches = np.add.reduceat(notes.midi[notes.is_top_line], starts) / sizes
    bass_part = top_parts[starts[mean_pitches.argmin()]] if len(starts) > 1 else None
    # Lyrics on under a quarter of a part's notes are annotations, such as chord or form labels.
    # Editors also enter figured bass as lyrics.
    vocal_parts = [
        part
        for part in skyline.find_parts_with_lyrics(note_counts, score.lyric_counts)
        if 4 * score.lyric_counts[part] >= note_counts[part]
        and not (part == bass_part and _is_continuo_name(score.part_names.get(part)))
    ]
    is_choral = len(vocal_parts) > 1 and (
        len(note_counts) - len(vocal_parts) > _MAX_ENSEMBLE_PART_COUNT
    )
    if vocal_parts and not is_choral:
        max_count = max(score.lyric_counts[part] for part in vocal_parts)
        main_part = next(part for part in vocal_parts if 2 * score.lyric_counts[part] >= max_count)
        return notes.is_top_line & (notes.part == main_part)
    if len(notes.part) < _MIN_MODEL_NOTE_COUNT:
        return notes.is_top_line & (notes.part == top_parts[starts[mean_pitches.argmax()]])
    return _mark_predicted_melody(get_work_notes(notes, score), score.divisions, len(note_counts))


def _is_continuo_name(part_name: str | None) -> bool:
    return instruments.FAMILIES[instruments.classify_part(part_name, None)] in _CONTINUO_FAMILIES


def _mark_predicted_melody(notes: WorkNotes, divisions: int, part_count: int) -> BoolArray:
    """Use the small network, unless there are few parts and none clearly has the whole melody."""
    if part_count > 1:
        prediction = melody_model.predict_melody(notes, divisions, "ensemble")
        if part_count > _MAX_FEW_PART_COUNT or melody_decoding.has_clear_part(notes, prediction):
            return melody_decoding.decode_melody(notes, prediction)
    prediction = melody_model.predict_melody(notes, divisions, "few parts")
    return melody_decoding.decode_melody(notes, prediction)


def get_work_notes(notes: BatchNotes, score: Score) -> WorkNotes:
    """Return the model's view of `notes`, which are the notes of `score` that have a duration."""
    families = np.zeros(notes.part[-1] + 1, np.int64)
    for part in notes.part[find_run_starts(notes.part)].tolist():
        name, program = score.part_names.get(part), score.part_programs.get(part)
        families[part] = instruments.classify_part(name, program)
    family = families[notes.part]
    return WorkNotes(notes.part, notes.onset, notes.duration, notes.midi, notes.is_top_line, family)
