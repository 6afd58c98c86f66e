"""Spelled pitches as integer codes, so that transposition is addition."""

lazy from notegram.array_types import IntArray

LETTERS = "CDEFGAB"
SEMITONES = (0, 2, 4, 5, 7, 9, 11)
_CODES_PER_STEP = 1024


def encode_interval(steps: int, semitones: int) -> int:
    """Return the offset that transposes a pitch code by diatonic `steps` and by `semitones`."""
    return steps * _CODES_PER_STEP + semitones


OCTAVE = encode_interval(7, 12)


def encode_pitch(letter: int, alter: int, octave: int) -> int:
    """Return the code of a pitch.

    Args:
        letter: An index into `LETTERS`.
        alter: Sharps if positive, flats if negative.
        octave: The octave number; middle C is in octave 4.

    >>> format_pitch(encode_pitch(0, 0, 4) + encode_interval(-1, -2))
    'B-3'
    """
    return encode_interval(letter, SEMITONES[letter] + alter) + (octave + 1) * OCTAVE


def get_midi_number[Codes: (int, IntArray)](code: Codes) -> Codes:
    """Return the MIDI number of the pitch `code`, elementwise for an array."""
    return ((code + _CODES_PER_STEP // 2) & (_CODES_PER_STEP - 1)) - _CODES_PER_STEP // 2


def get_fifths[Codes: (int, IntArray)](code: Codes) -> Codes:
    """Return the line-of-fifths index of the pitch or interval `code`: F is -1, C 0 and G 1.

    >>> get_fifths(encode_interval(-1, -2))
    -2
    """
    return 7 * get_midi_number(code) - 12 * ((code - get_midi_number(code)) // _CODES_PER_STEP)


def get_pitch_class[Fifths: (int, IntArray)](fifths: Fifths) -> Fifths:
    """Return the pitch class (C is 0) of the line-of-fifths index `fifths`."""
    return 7 * fifths % 12


def format_pitch(code: int) -> str:
    """Return the name of the pitch `code` in music21's notation: `C#4`, `B-3`."""
    octaves, letter = divmod((code - get_midi_number(code)) // _CODES_PER_STEP, 7)
    alter = get_midi_number(code) - 12 * octaves - SEMITONES[letter]
    return f"{LETTERS[letter]}{'#' * alter}{'-' * -alter}{octaves - 1}"


def format_tonic(fifths: int) -> str:
    """Return the name, without an octave, of the line-of-fifths index `fifths`.

    >>> format_tonic(-2), format_tonic(6)
    ('B-', 'F#')
    """
    alter, letter = divmod(fifths + 1, 7)
    return f"{'FCGDAEB'[letter]}{'#' * alter}{'-' * -alter}"
