"""Collects the music code of a tune, runs the kernels on it, and fills in the `Score`."""

import re
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from notegram.algorithms.deferred_jit import DeferredKernel
from notegram.array_types import IntArray
from notegram.errors import ReadError
from notegram.limits import MAX_NOTES
from notegram.music import pitch
from notegram.music.score import DeclaredKey, Score
from notegram.readers.abc import fields, interpreter, layout, lexer
from notegram.readers.abc.staff import Staff
from notegram.readers.text_ticks import NOTE_WIDTH, divide_ticks, set_bars

_INTERPRETATION_COST = 20  # per byte, relative to XML
_MAX_REST_BAR_COUNT = 1_000_000
_NON_ASCII_SPACE = re.compile(r"[^\S\x00-\x7f]")
_FIRST_NOTE = re.compile(r'(?:[^"%!+A-Ga-g]++|"[^"\n]*+"?|%.*+|![^!\s]*+!|[!+])*+[A-Ga-g]')
_WARNINGS = {
    layout.INVALID_SYMBOL: "ignored {!r}, which is invalid in this position",
    layout.INVALID_LENGTH: "ignored the invalid length of {!r}",
    layout.INVALID_OCTAVE: "read {!r} as a rest, because its octave is out of range",
    layout.UNEQUAL_BROKEN_RHYTHM: "a broken rhythm between unequal notes scales each note's length",
    layout.MISPLACED_BROKEN_RHYTHM: "ignored a broken rhythm that follows no note",
    layout.REPEATED_TUPLET: "ignored a tuplet sign that is written twice",
    layout.REST_WITHOUT_METRE: "assumed 4/4 for a multi-bar rest in free metre",
}


class MusicCode:
    """The music code of a tune, as segments within which the voice and its settings are fixed."""

    def __init__(self) -> None:
        self._fragments: list[str] = []
        self._line_numbers: list[int] = []
        self._staff_rows: list[bytes] = []
        self._segments: list[tuple[int, fields.Metre, fields.Key | None, int]] = []
        """The voice index, metre, key and concert-pitch interval of each segment."""
        self._has_notes = False
        self._searched_count = 0

    def start_segment(self, staff: Staff, resets_accidentals: bool = False) -> None:
        """Make the current settings of `staff` apply to the code that follows."""
        self.append("\0", 0)
        self._staff_rows.append(staff.pack_row(resets_accidentals))
        interval = staff.shift_interval + staff.sound_interval
        self._segments.append((staff.voice_index, staff.metre, staff.key, interval))

    def append(self, fragment: str, line_number: int) -> None:
        """Add a line of music code, or the part of one between inline fields."""
        self._fragments.append(fragment)
        self._line_numbers.append(line_number)

    def has_notes(self) -> bool:
        """Return whether the code so far contains a note letter."""
        if not self._has_notes:
            self._has_notes = any(map(_FIRST_NOTE.match, self._fragments[self._searched_count :]))
            self._searched_count = len(self._fragments)
        return self._has_notes

    def fill_score(
        self, score: Score, staves: list[Staff], warn: Callable[[str, int], None]
    ) -> list[Staff]:
        """Set the notes, keys and bars of `score`, and return the voices that have notes.

        Args:
            score: The score to update, with its `divisions` set.
            staves: The final settings of each voice, by voice index.
            warn: Receives each warning and its line number.
        """
        text = "\n".join(self._fragments) + "\n"
        code = (text if text.isascii() else _NON_ASCII_SPACE.sub(" ", text)).encode()
        DeferredKernel.input_byte_count += _INTERPRETATION_COST * len(code)
        capacity = min(len(code), lexer.MAX_TOKEN_COUNT)
        tokens = np.empty((capacity, layout.TOKEN_COLUMN_COUNT), np.int64)
        tokens = tokens[: lexer.tokenize_music(np.frombuffer(code, np.uint8), tokens)]

        staff_rows = np.frombuffer(b"".join(self._staff_rows), np.int64)
        voices = np.zeros((len(staves), interpreter.VOICE_COLUMN_COUNT), np.int64)
        state = np.zeros(interpreter.STATE_SIZE, np.int64)
        notes = np.empty((len(tokens), interpreter.NOTE_COLUMN_COUNT), np.int64)
        has_rests = "Z" in text or "X" in text
        bars = np.empty((len(tokens) + has_rests * _MAX_REST_BAR_COUNT, 2), np.int64)
        segment_onsets = np.empty(len(self._segments), np.int64)
        inputs = tokens, staff_rows.reshape(-1, layout.STAFF_COLUMN_COUNT), score.divisions
        try:
            factor = interpreter.interpret_tokens(
                *inputs, voices, state, notes, bars, segment_onsets
            )
        except ReadError as error:
            offset = tokens[state[interpreter.TOKEN_INDEX], layout.START]
            line_number = self._line_numbers[code.count(b"\n", 0, offset)]
            raise ReadError(f"line {line_number}: {error}") from None
        if factor:
            divide_ticks(1, factor)  # restarts the parse with finer divisions
        if state[interpreter.NOTE_COUNT] > MAX_NOTES:
            raise ReadError(f"the work exceeds the limit of {MAX_NOTES:,} notes")
        if np.count_nonzero(tokens[:, layout.PROBLEM]):
            self._report_problems(code, tokens, warn)

        end_times = voices[:, interpreter.TIME].tolist()
        note_counts = voices[:, interpreter.VOICE_NOTE_COUNT].tolist()
        sounding = [staff for staff in staves if note_counts[staff.voice_index]]
        if sounding:
            sounding.sort(key=lambda staff: staff.part)
            score.notes = notes[: state[interpreter.NOTE_COUNT], :NOTE_WIDTH].flatten()
            onsets, first = segment_onsets.tolist(), sounding[0].voice_index
            score.keys = self._get_keys(first, end_times[first], onsets)
            longest = max((staff.voice_index for staff in sounding), key=end_times.__getitem__)
            bar_rows = bars[: state[interpreter.BAR_COUNT]].tolist()
            self._set_bars(score, longest, end_times[longest], bar_rows, onsets)
        return sounding

    def _report_problems(
        self, code: bytes, tokens: IntArray, warn: Callable[[str, int], None]
    ) -> None:
        fragment_index = previous_start = 0
        for token in tokens[tokens[:, layout.PROBLEM] != layout.NO_PROBLEM].tolist():
            start = token[layout.START]
            fragment_index += code.count(b"\n", previous_start, start)
            previous_start = start
            symbol = code[start : token[layout.END]].decode()[:20]
            warn(
                _WARNINGS[token[layout.PROBLEM]].format(symbol), self._line_numbers[fragment_index]
            )

    def _get_keys(self, voice_index: int, end_time: int, onsets: list[int]) -> list[DeclaredKey]:
        """Return the key changes of a voice. Of several at one onset, the last applies."""
        keys: list[DeclaredKey] = []
        for onset, (index, _, key, interval) in zip(onsets, self._segments, strict=True):
            if index == voice_index and key and key.fifths is not None:
                value = key.fifths + pitch.get_fifths(interval), key.mode, key.by_default
                if keys and keys[-1].onset == onset:
                    keys.pop()
                if not keys or keys[-1][1:] != value:
                    keys.append(DeclaredKey(onset, *value))
        return [key for key in keys if key.onset < end_time or not key.onset]

    def _set_bars(
        self,
        score: Score,
        voice_index: int,
        end_time: int,
        bars: list[list[int]],
        onsets: list[int],
    ) -> None:
        opening_metre = fields.FREE_METRE
        for onset, segment in zip(onsets, self._segments, strict=True):
            if not onset and segment[0] == voice_index:
                opening_metre = segment[1]
        bar_onsets = [onset for index, onset in bars if index == voice_index and onset < end_time]
        set_bars(score, [0, *bar_onsets], Fraction(*opening_metre))
