"""Per-work checks of the limits, so that one invalid work cannot fail a whole batch later."""

import struct

import numpy as np

from notegram import limits
from notegram.algorithms.deferred_jit import DeferredKernel
from notegram.array_types import IntArray
from notegram.errors import ReadError
from notegram.limits import MAX_PARTS, MAX_TICKS
from notegram.music import pitch
from notegram.music.score import Degrees, Piece, Score, Text, Tokens, get_note_fields
from notegram.music.spelling import HIGHEST_OCTAVE, LOWEST_OCTAVE, MAX_ALTER

_TICK_OVERFLOW = "the music is too long, or its rhythms too finely divided, to be timed exactly"
_MAX_YEAR = 9999
_MAX_STEP = 2**15 - 1
_MAX_FIFTHS = 21
_INTERPRETATION_COST = 8  # per note, relative to a byte of XML
_STEP, _SEMITONES = pitch.encode_interval(1, 0), bytes(pitch.SEMITONES)
_TOO_MANY_PARTS, _NEGATIVE_TIME, _INVALID_PITCH, _TOO_LONG = range(1, 5)
_NOTE_ERRORS = {
    _TOO_MANY_PARTS: f"the work has more than the limit of {MAX_PARTS:,} parts or voices",
    _NEGATIVE_TIME: "a note has a negative onset or duration",
    _INVALID_PITCH: f"a pitch lies outside octaves {LOWEST_OCTAVE} to {HIGHEST_OCTAVE}, "
    f"or has more than {MAX_ALTER} sharps or flats",
    _TOO_LONG: _TICK_OVERFLOW,
}


def validate_pieces(pieces: list[Piece]) -> list[Piece]:
    """Set the `error` of each work in `pieces` that exceeds a limit, and return `pieces`.

    Raises:
        ReadError: If no valid work remains.
    """
    for piece in pieces:
        if piece.error is None:
            try:
                _validate_piece(piece)
            except ReadError as error:
                piece.error = str(error)
    for piece in pieces:
        if piece.error is None:
            return pieces
    if len(pieces) > 1:
        raise ReadError(f"none of its {len(pieces)} works can be read; work 1: {pieces[0].error}")
    raise ReadError(pieces[0].error if pieces else "the file holds no music")


def _validate_piece(piece: Piece) -> None:
    if piece.year is not None and abs(piece.year) > _MAX_YEAR:
        piece.warnings.append("ignored the year, which has more than four digits")
        piece.year = None
    if isinstance(piece, Score):
        _validate_notes(piece)
        _validate_bars(piece)
        _validate_keys(piece)
    elif isinstance(piece, Degrees):
        _validate_count(len(piece.steps), "notes")
        if max(map(abs, piece.steps), default=0) > _MAX_STEP:
            raise ReadError(f"a scale step exceeds the limit of {_MAX_STEP:,}")
    elif isinstance(piece, Text):
        _validate_count(len(piece.words), "words")
    elif isinstance(piece, Tokens):
        _validate_count(len(piece.tokens), "tokens")


def _validate_count(count: int, item_name: str, limit: int = limits.MAX_NOTES) -> None:
    if count > limit:
        raise ReadError(f"the work has more than the limit of {limit:,} {item_name}")


def _validate_notes(score: Score) -> None:
    if not 0 < score.divisions <= MAX_TICKS:
        raise ReadError(_TICK_OVERFLOW)
    try:
        notes = np.ascontiguousarray(get_note_fields(score).T)
    except struct.error:
        raise ReadError(f"{_TICK_OVERFLOW}, or a pitch is out of range") from None
    _validate_count(len(notes), "notes")
    DeferredKernel.input_byte_count += _INTERPRETATION_COST * len(notes)
    if len(notes) and (error_index := find_note_error(notes)):
        raise ReadError(_NOTE_ERRORS[error_index])


@DeferredKernel
def find_note_error(notes: IntArray) -> int:
    """Return a key of `_NOTE_ERRORS`, or 0, for `notes` of shape `(count, len(NOTE_FIELDS))`."""
    max_part = max_onset = max_duration = 0
    for row in range(len(notes)):
        part, voice, onset, duration = notes[row, 0], notes[row, 1], notes[row, 2], notes[row, 3]
        if not (0 <= part <= MAX_PARTS and 0 <= voice <= MAX_PARTS):
            return _TOO_MANY_PARTS
        if onset < 0 or duration < 0:
            return _NEGATIVE_TIME
        if not (_is_valid_pitch(notes[row, 4]) and _is_valid_pitch(notes[row, 5])):
            return _INVALID_PITCH
        max_part, max_onset = max(max_part, part), max(max_onset, onset)
        max_duration = max(max_duration, duration)
    # Later stages combine part and time in one integer.
    return _TOO_LONG if max_onset >= MAX_TICKS // (max_part + 1) - max_duration else 0


def _is_valid_pitch(code: int) -> bool:
    step, offset = divmod(code + _STEP // 2, _STEP)
    octave = step // 7 - 1
    alter = offset - _STEP // 2 - 12 * (octave + 1) - _SEMITONES[step % 7]
    return LOWEST_OCTAVE <= octave <= HIGHEST_OCTAVE and -MAX_ALTER <= alter <= MAX_ALTER


def _validate_bars(score: Score) -> None:
    if not len(score.bar_onsets):
        return
    if max(max(score.bar_onsets), -min(score.bar_onsets), abs(score.pickup_gap)) > MAX_TICKS:
        raise ReadError(_TICK_OVERFLOW)
    if max(max(score.bar_numbers), -min(score.bar_numbers)) > limits.MAX_BAR_NUMBER:
        raise ReadError(f"a bar number is above the limit of {limits.MAX_BAR_NUMBER:,}")


def _validate_keys(score: Score) -> None:
    _validate_count(len(score.keys), "key signatures", MAX_PARTS)
    for key in score.keys:
        if abs(key.fifths) > _MAX_FIFTHS:
            raise ReadError(f"a key signature has more than {_MAX_FIFTHS} sharps or flats")
