"""Factories of small scores, for tests of the processing that follows parsing."""

import re
from typing import NamedTuple

from notegram.ingest import tabulation
from notegram.music import pitch
from notegram.music.score import Score


class Note(NamedTuple):
    onset: int
    duration: int
    pitch: str
    flags: int = 0
    part: int = 1
    voice: int = 1

    @property
    def code(self):
        letter, accidentals, octave = re.fullmatch(r"([A-G])([#-]*)(\d+)", self.pitch).groups()
        alter = accidentals.count("#") - accidentals.count("-")
        return pitch.encode_pitch(pitch.LETTERS.index(letter), alter, int(octave))

    @property
    def midi(self):
        return pitch.get_midi_number(self.code)


def make_melody(pitches, part=1):
    """Return consecutive quarter notes with the space-separated names `pitches`."""
    return [Note(onset, 1, name, part=part) for onset, name in enumerate(pitches.split())]


def make_score(notes, **fields):
    rows = [(n.part, n.voice, n.onset, n.duration, n.code, n.code, n.flags) for n in notes]
    return Score(notes=[value for row in rows for value in row], **fields)


def get_work_row(piece):
    return tabulation.tabulate_pieces([piece], [0])[0].to_pylist()[0]


def get_event_rows(piece):
    return tabulation.tabulate_pieces([piece], [0])[1].to_pylist()
