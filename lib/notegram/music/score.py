"""The output of the readers: noteheads, parts and keys exactly as the file states them.

Format-independent processing (ties, bars, keys, melody) takes these classes as its input.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from notegram.array_types import IntArray

# The integer fields of a notehead. Parts and voices are numbered from 1, and times are in ticks.
# `written` and `sounding` are codes from `pitch.encode_pitch`; both have 8va lines applied.
NOTE_FIELDS = ("part", "voice", "onset", "duration", "written", "sounding", "flags")

TIE_START = 1
TIE_STOP = 2
GRACE = 4


class DeclaredKey(NamedTuple):
    """A key or key signature in effect from `onset`, at concert pitch."""

    onset: int
    fifths: int
    """The signature: sharps if positive, flats if negative."""
    mode: str | None = None
    """`major`, `minor`, `dorian` and so on, or None for a signature without a mode."""
    by_default: bool = False
    """True if `major` may be the format's or editor's default; it is then checked by the notes."""


@dataclass(slots=True, kw_only=True)
class Piece:
    """The fields common to every kind of work."""

    title: str | None = None
    composer: str | None = None
    year: int | None = None
    encoding: str | None = None
    """The text encoding that the file was decoded with; None for binary and XML formats."""
    warnings: list[str] = field(default_factory=list)
    """User-facing messages about input that was ignored or inferred."""
    error: str | None = None
    """Why this work of a collection could not be parsed. It keeps its number and has no notes."""


@dataclass(slots=True, kw_only=True)
class Score(Piece):
    """Notated or performed music."""

    divisions: int = 1
    """Ticks per quarter note."""
    notes: Sequence[int] | NDArray[np.int64] = ()
    """The `NOTE_FIELDS` of all noteheads, flattened; the noteheads may be in any order."""
    bar_onsets: Sequence[int] = ()
    bar_numbers: Sequence[int] = ()
    """As printed, if the format has bar numbers; otherwise from 1, or from 0 with a pickup."""
    pickup_gap: int = 0
    """The length of a full bar minus that of the first bar, in ticks."""
    keys: list[DeclaredKey] = field(default_factory=list)
    part_names: dict[int, str] = field(default_factory=dict)
    """The name of each part that has one, by part number."""
    part_programs: dict[int, int] = field(default_factory=dict)
    """The General MIDI program (0 to 127) of each part that states one, by part number."""
    lyric_counts: dict[int, int] = field(default_factory=dict)
    """The number of notes or chords with a lyric syllable in any verse, by part number."""
    marks_tie_stops: bool = True
    """False if only the first note of a tie is marked, as in ABC."""
    spelled: bool = True
    """False if the pitch spellings are placeholders to be derived from the key, as in MIDI."""


@dataclass(slots=True, kw_only=True)
class Degrees(Piece):
    """A tune as diatonic steps without rhythm; the opening octave is 22 to 28."""

    steps: Sequence[int] = ()
    mode: str = "major"
    variant: str | None = None


@dataclass(slots=True, kw_only=True)
class Text(Piece):
    """Prose, as lower-case words."""

    words: Sequence[str] = ()


@dataclass(slots=True, kw_only=True)
class Tokens(Piece):
    """A sequence of arbitrary symbols, each stored unchanged."""

    tokens: Sequence[str] = ()


def get_note_fields(score: Score) -> IntArray:
    """Return the noteheads of `score` as an array of shape `(len(NOTE_FIELDS), notehead_count)`.

    Args:
        score: A score. Its `notes` are converted to an array in place on the first call.
    """
    if not isinstance(score.notes, np.ndarray):
        # Twice as fast as `np.array` on a list.
        packed = struct.pack(f"{len(score.notes)}q", *score.notes)
        score.notes = np.frombuffer(packed, np.int64)
    return score.notes.astype(np.int64, copy=False).reshape(-1, len(NOTE_FIELDS)).T
