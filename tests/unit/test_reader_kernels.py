"""Property tests of the ABC, kern and MIDI kernels, both interpreted and compiled."""

import random
from fractions import Fraction
from itertools import islice

import numpy as np
import pytest

from bench import fuzz
from notegram.algorithms import deferred_jit
from notegram.errors import ReadError
from notegram.music import pitch
from notegram.music.score import get_note_fields
from notegram.readers import formats, validation

DURATIONS = [Fraction(text) for text in ("4", "3", "1", "3/2", "1/2", "1/3", "2/3", "1/4", "1/8")]


@pytest.fixture
def set_compiled(monkeypatch):
    return lambda is_compiled: monkeypatch.setattr(
        deferred_jit, "MAX_INTERPRETED_BYTES", -1 if is_compiled else 2**62
    )


def make_chords(generator):
    """Return durations in quarter notes, each with 0 to 3 random (letter, alter, octave)."""
    return [
        (
            generator.choice(DURATIONS),
            [
                (letter, generator.randint(-2, 2), generator.randint(1, 7))
                for letter in generator.sample("CDEFGAB", generator.randrange(4))
            ],
        )
        for _ in range(40)
    ]


def get_midi_number(letter, alter, octave):
    return "C D EF G A B".index(letter) + alter + 12 * (octave + 1)


def write_abc(chords):
    signs, events = {-2: "__", -1: "_", 0: "=", 1: "^", 2: "^^"}, []
    for duration, notes in chords:
        names = "".join(
            signs[alter] + letter + "'" * (octave - 4) + "," * (4 - octave)
            for letter, alter, octave in notes
        )
        events.append(f"[{names}]{duration}" if notes else f"z{duration}")
    return f"X:1\nL:1/4\nK:Eb\n{' '.join(events)}\n".encode()


def write_kern(chords):
    lines = []
    for duration, notes in chords:
        reciprocal = 4 / duration
        names = [
            letter.lower() * (octave - 3) + letter * (4 - octave) + "#" * alter + "-" * -alter
            for letter, alter, octave in notes
        ]
        value = f"{reciprocal.numerator}%{reciprocal.denominator}"
        lines.append(" ".join(value + name for name in names or ["r"]))
    return "\n".join(["**kern", *lines, "*-"]).encode()


def write_midi(chords):
    body = b""
    for duration, notes in chords:
        numbers, ticks = [get_midi_number(*note) for note in notes], int(480 * duration)
        body += b"".join(bytes([0, 0x90, number, 64]) for number in numbers)
        body += bytes([128 | ticks >> 7, ticks & 127, 0xB0, 7, 100])  # volume, as a delay
        body += b"".join(bytes([0, 0x80, number, 0]) for number in numbers)
    body += b"\0\xff\x2f\0"
    return b"MThd\0\0\0\6\0\0\0\1\1\xe0MTrk" + len(body).to_bytes(4) + body


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize(
    ("format", "write"), [("abc", write_abc), ("kern", write_kern), ("midi", write_midi)]
)
def test_reader_recovers_random_chords(format, write, is_compiled, set_compiled):
    set_compiled(is_compiled)
    for seed in range(10):
        chords, expected, onset = make_chords(random.Random(seed)), [], 0
        for duration, notes in chords:
            expected += [(onset, duration, get_midi_number(*note)) for note in notes]
            onset += duration
        (score,) = formats.parse_file(write(chords), format)
        actual = [
            (
                Fraction(onset, score.divisions),
                Fraction(ticks, score.divisions),
                pitch.get_midi_number(code),
            )
            for _, _, onset, ticks, _, code, _ in get_note_fields(score).T.tolist()
        ]
        assert actual == expected


def describe_result(data, format):
    try:
        with np.printoptions(threshold=10**7):
            return repr(formats.parse_file(data, format))
    except ReadError as error:
        return str(error)


@pytest.mark.parametrize("format", ["abc", "kern", "midi"])
def test_compiled_kernels_match_interpreted_on_mutated_input(format, set_compiled):
    for data in islice(fuzz.Mutator(format, seed=1), 300):
        set_compiled(False)
        expected = describe_result(data[:3000], format)
        set_compiled(True)
        assert describe_result(data[:3000], format) == expected


@pytest.mark.parametrize("is_compiled", [False, True])
def test_find_note_error_accepts_exactly_the_documented_pitches(is_compiled, set_compiled):
    set_compiled(is_compiled)
    for letter, alter, octave in np.ndindex(7, 19, 18):
        alter, octave = alter - 9, octave - 4
        code = pitch.encode_pitch(letter, alter, octave)
        error = validation.find_note_error(np.array([[1, 1, 0, 1, code, code, 0]]))
        assert (not error) == (-2 <= octave <= 11 and abs(alter) <= 7)
