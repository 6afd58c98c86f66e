"""Converts a music21 stream to a `Score`."""

from fractions import Fraction
from functools import partial

from music21 import chord, harmony, instrument, key, meter, note, percussion, stream
from music21.pitch import Pitch

from notegram.music import pitch
from notegram.music.score import GRACE, TIE_START, TIE_STOP, DeclaredKey, Score
from notegram.readers.notation import (
    MICROTONES_ROUNDED,
    UNPITCHED_EXCLUDED,
    convert_to_ticks,
    create_concert_key,
    find_composition_year,
    select_majority_keys,
)
from notegram.readers.text_ticks import parse_with_exact_ticks, set_bars

_TIE_FLAGS = {"start": TIE_START, "continue": TIE_START | TIE_STOP, "stop": TIE_STOP}


def convert_stream(root: stream.Stream) -> Score:
    """Return the noteheads, bars, keys and credits of `root`, a music21 score or single part."""
    return parse_with_exact_ticks(partial(_build_score, root))


def count_noteheads(root: stream.Stream) -> int:
    """Return the number of pitched and unpitched noteheads in `root`."""
    return sum(
        len(element.notes) if isinstance(element, chord.ChordBase) else 1
        for element in root.recurse().notes
        if not isinstance(element, harmony.Harmony)
    )


def _build_score(root: stream.Stream, divisions: int) -> Score:
    part_streams: list[stream.Stream] = list(root.getElementsByClass(stream.Part)) or [root]
    parts = [_PartConverter(part, number, divisions) for number, part in enumerate(part_streams, 1)]
    score = Score(
        divisions=divisions,
        notes=[field for part in parts for field in part.note_fields],
        keys=select_majority_keys(
            (pitch.get_fifths(part.transposition) != 0, part.keys)
            for part in parts
            if part.note_fields
        ),
        part_names={part.number: part.name for part in parts if part.name},
        part_programs={part.number: part.program for part in parts if part.program is not None},
        lyric_counts={part.number: part.lyric_count for part in parts if part.lyric_count},
        warnings=list(dict.fromkeys(warning for part in parts for warning in part.warnings)),
        marks_tie_stops=False,  # some of music21's parsers mark only the start
    )
    bar_numbers = max((part.bar_numbers for part in parts), key=len)
    set_bars(score, sorted(bar_numbers), parts[0].first_metre or Fraction(0))
    if len(set(bar_numbers.values())) > 1:  # formats without bar numbers have 0 throughout
        score.bar_numbers = [bar_numbers[onset] for onset in score.bar_onsets]
    if metadata := root.metadata:
        score.title, score.composer = metadata.bestTitle, metadata.composer
        score.year = find_composition_year([("date", metadata.dateCreated)])
    return score


class _PartConverter:
    """Collects the content of `part`, with times in ticks at `divisions` per quarter note."""

    def __init__(self, part: stream.Stream, number: int, divisions: int) -> None:
        self.number = number
        self.name = (getattr(part, "partName", None) or "").strip('"')
        self.program: int | None = None
        self.note_fields: list[int] = []
        self.bar_numbers: dict[int, int] = {}
        """By onset."""
        self.first_metre: Fraction | None = None
        self.keys: list[DeclaredKey] = []
        self.transposition = 0
        self.lyric_count = 0
        self.warnings: list[str] = []
        self._divisions = divisions
        self._is_written_pitch = part.atSoundingPitch is not True
        self._voice = 1
        self._bar_voice_count = 0
        elements = part.recurse()
        for element in elements:
            self._add_element(element, self._convert_time(elements.currentHierarchyOffset()))

    def _convert_time(self, quarters: float | Fraction) -> int:
        return convert_to_ticks(Fraction(quarters).limit_denominator(2**16), self._divisions)

    def _add_element(self, element: object, onset: int) -> None:
        match element:
            case stream.Measure():
                self.bar_numbers[onset] = element.number
                self._voice, self._bar_voice_count = 1, 0
            case stream.Voice():
                self._voice = self._bar_voice_count = self._bar_voice_count + 1
            case meter.TimeSignature() if self.first_metre is None:
                self.first_metre = Fraction(element.numerator, element.denominator)
            case instrument.Instrument():
                self._set_instrument(element)
            case key.KeySignature() if element.sharps is not None:
                mode = getattr(element, "mode", "")
                self.keys.append(
                    create_concert_key(onset, element.sharps, mode, self.transposition)
                )
            case note.Unpitched() | percussion.PercussionChord():
                self.warnings.append(UNPITCHED_EXCLUDED)
            case note.Note() | chord.Chord() if not isinstance(element, harmony.Harmony):
                self._add_noteheads(element, onset)

    def _set_instrument(self, element: instrument.Instrument) -> None:
        if self.program is None and element.midiProgram in range(128):
            self.program = element.midiProgram
        if self._is_written_pitch and element.transposition:
            middle_c = Pitch("C4")
            transposed = element.transposition.transposePitch(middle_c)
            self.transposition = self._encode_pitch(transposed) - self._encode_pitch(middle_c)

    def _add_noteheads(self, element: note.Note | chord.Chord, onset: int) -> None:
        self.lyric_count += bool(element.lyrics)
        duration = self._convert_time(element.quarterLength)
        for notehead in element.notes if isinstance(element, chord.Chord) else [element]:
            written = self._encode_pitch(notehead.pitch)
            flags = _TIE_FLAGS.get(notehead.tie.type, 0) if notehead.tie else 0
            flags |= GRACE * element.duration.isGrace
            self.note_fields += self.number, self._voice, onset, duration
            self.note_fields += written, written + self.transposition, flags

    def _encode_pitch(self, value: Pitch) -> int:
        if not value.isTwelveTone():
            self.warnings.append(MICROTONES_ROUNDED)
        letter = pitch.LETTERS.index(value.step)
        return pitch.encode_pitch(letter, int(value.alter), value.implicitOctave)
