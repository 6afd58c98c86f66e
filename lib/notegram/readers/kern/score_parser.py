"""Parses one kern score: interpretation records here, and the records between them in a kernel."""

import re
from fractions import Fraction
from functools import lru_cache

import numpy as np

from notegram.errors import ReadError
from notegram.limits import MAX_NOTES
from notegram.music.score import DeclaredKey, Score
from notegram.readers.decoding import unescape_entities
from notegram.readers.kern import record_kernel as kernel
from notegram.readers.kern import spines
from notegram.readers.kern.spines import Spine
from notegram.readers.text_keys import MODES, get_signature_and_mode
from notegram.readers.text_ticks import NOTE_WIDTH, divide_ticks, set_bars

PADDING = " \t\x1a"
_KEY = re.compile(r"\*([A-Ga-g])(#{0,2}|-{0,2})X?:([a-z]{3})?")
_METRE = re.compile(r"\*M([0-9]{1,4}(?:\+[0-9]{1,4})*)/([0-9]{1,4})(?:%([1-9][0-9]{0,3}))?")
_WARNINGS = {
    kernel.INVALID_TOKEN: "{!r} is neither a note nor a rest",
    kernel.TWO_PITCHES: "{!r} has two pitches without a space between them; kept the first",
    kernel.INVALID_PITCH: "read {!r} as a rest, because its pitch is out of range",
    kernel.MISSING_DURATION: "a note or rest without a valid duration was read as a quarter",
    kernel.INVALID_DURATION: "{!r} has an invalid duration",
    kernel.RHYTHM_MISMATCH: "the spines' rhythms do not add up; a line's tokens start together",
    kernel.WRONG_TOKEN_COUNT: "the number of tokens differs from the number of spines",
}


class ScoreParser:
    """Parses the score whose `**kern` record is at `offset` and `line_number` of `code`."""

    def __init__(self, code: bytes, offset: int, line_number: int, divisions: int) -> None:
        self._code, self._buffer = code, np.frombuffer(code, np.uint8)
        self.offset, self.line_number = offset, line_number
        """The position of the next line to parse."""
        self._score = Score(divisions=divisions)
        self._spines: list[Spine] = []
        self._part_count = self._time = self._note_count = 0
        self._opening_metre = Fraction(0)
        self._instrument_codes: dict[int, str] = {}
        self._warning_lines: dict[str, int] = {}
        capacity = min((len(code) - offset) // 2 + 1, MAX_NOTES)  # A token takes two bytes or more.
        self._notes = np.empty((capacity, NOTE_WIDTH), np.int64)
        self._bar_lines = np.empty((capacity, 2), np.int64)
        self._state = np.zeros(kernel.STATE_SIZE, np.int64)
        self._problems = np.zeros((kernel.PROBLEM_COUNT, kernel.PROBLEM_COLUMN_COUNT), np.int64)

    def parse_score(self) -> Score:
        """Return the score, and leave `offset` after the record that ends its last spine."""
        try:
            self._parse_lines()
        except ReadError as error:
            raise ReadError(f"line {self.line_number}: {error}") from None
        score = self._score
        score.notes = self._notes[: self._note_count].flatten()
        score.part_names = self._instrument_codes | score.part_names
        for problem, (count, line_number, start, end) in enumerate(self._problems.tolist()):
            if count:
                message = _WARNINGS[problem].format(self._code[start:end].decode()[:20])
                suffix = f" ({count:,} occurrences)" if count > 1 else ""
                self._warning_lines[message + suffix] = line_number
        warnings = sorted(self._warning_lines.items(), key=lambda warning: warning[1])
        score.warnings = [f"line {line_number}: {message}" for message, line_number in warnings]
        self._set_bars()
        return score

    def _parse_lines(self) -> None:
        code = self._code
        while self.offset < len(code):
            end = code.index(b"\n", self.offset)
            line = code[self.offset : end].decode().strip(PADDING)
            if line[:1] != "*":
                self._parse_records()
                continue
            self._apply_interpretations(line)
            self.offset, self.line_number = end + 1, self.line_number + 1
            if not self._spines:
                return
        message = "the file ends before *- has ended its spines; it may be truncated"
        self._warning_lines[message] = self.line_number - 1

    def _parse_records(self) -> None:
        """Run the kernel up to the next interpretation record."""
        lyric_parts, state = spines.get_lyric_parts(self._spines), self._state
        rows = [
            (
                spine.part,
                spine.voice,
                spine.end_time,
                spine.is_percussion or spine.is_alternative,
                lyric_part,
                0,
                0,
                0,
            )
            for spine, lyric_part in zip(self._spines, lyric_parts, strict=True)
        ]
        table = np.array(rows, np.int64)
        state[kernel.OFFSET], state[kernel.LINE_NUMBER] = self.offset, self.line_number
        outputs = self._notes, self._bar_lines, self._problems
        try:
            factor = kernel.parse_records(
                self._buffer, self._score.divisions, table, state, *outputs
            )
        finally:
            self.offset, self.line_number, self._time, self._note_count = state.tolist()[:4]
        if factor:
            divide_ticks(1, factor)  # restarts the parse with finer divisions
        counts = self._score.lyric_counts
        for spine, row in zip(self._spines, table.tolist(), strict=True):
            spine.end_time = row[kernel.END_TIME]
            if row[kernel.LYRIC_COUNT]:
                part = row[kernel.LYRIC_PART]
                counts[part] = counts.get(part, 0) + row[kernel.LYRIC_COUNT]

    def _apply_interpretations(self, line: str) -> None:
        tokens = self._split_interpretations(line)
        for spine, token in zip(self._spines, tokens, strict=True):
            if token[:1] != "*":
                self._add_warning(f"ignored {token[:20]!r} on a line of interpretations")
            elif spine.part and token != "*":
                self._apply_tandem(spine, token)
        if "**" in line:
            self._part_count = spines.start_spines(
                self._spines, tokens, self._part_count, self._time
            )
        if "*part" in line and not self._note_count:
            self._renumber_names(spines.group_into_parts(self._spines, tokens))
        if "*S" in line or "*Xstrophe" in line:
            spines.select_strands(self._spines, tokens)
            if any(spine.part and spine.is_alternative for spine in self._spines):
                self._add_warning("ignored an ossia or another alternative strand")
        if not spines.MANIPULATORS.isdisjoint(tokens):
            if tokens.count("*x") % 2:
                self._add_warning("ignored a *x that has no partner to be exchanged with")
            self._spines = spines.apply_manipulators(self._spines, tokens)

    def _split_interpretations(self, line: str) -> list[str]:
        """Return one token per spine. The first record defines the spines."""
        tokens = [token.strip() for token in line.split("\t") if token]
        if not self._spines:
            if any(not token.startswith("**") or " **" in token for token in tokens):
                raise ReadError("each spine must begin with a name such as **kern, a tab between")
            self._spines = [Spine() for _ in tokens]
        spine_count = len(self._spines)
        if len(tokens) == spine_count:
            return tokens
        is_terminator = set(tokens) == {"*-"}
        if not is_terminator and not spines.MANIPULATORS.isdisjoint(tokens):
            raise ReadError(
                f"{len(tokens)} tokens separated by tabs, but {spine_count} spines are open"
            )
        self._add_warning(_WARNINGS[kernel.WRONG_TOKEN_COUNT])
        return (tokens + ["*-" if is_terminator else "*"] * spine_count)[:spine_count]

    def _apply_tandem(self, spine: Spine, token: str) -> None:
        if token.startswith("*I"):
            if token[2:3] == '"' and (name := token[3:].strip()):
                self._score.part_names.setdefault(spine.part, unescape_entities(name))
            elif token[2:].islower() and token[2:].isalpha():
                self._instrument_codes.setdefault(spine.part, token[2:])
        elif token.startswith("*clef"):
            spine.is_percussion = token.startswith("*clefX")
        elif token.startswith("*k["):
            fifths = token.count("#") - token.count("-")
            if fifths != spine.signature:  # Repeating a signature does not cancel the key.
                spine.signature = fifths
                self._declare_key(fifths, None)
        elif key := _parse_key(token):
            self._declare_key(*key)
        elif not self._time and (bar_length := _parse_metre(token)):
            self._opening_metre = bar_length

    def _renumber_names(self, new_parts: dict[int, int]) -> None:
        def renumber_parts(names: dict[int, str]) -> dict[int, str]:
            return {new_parts.get(part, part): name for part, name in names.items()}

        self._score.part_names = renumber_parts(self._score.part_names)
        self._instrument_codes = renumber_parts(self._instrument_codes)

    def _declare_key(self, fifths: int, mode: str | None) -> None:
        """Of several keys at one time the last applies, but a signature never replaces a key."""
        keys = self._score.keys
        if keys and keys[-1].onset == self._time:
            if keys[-1].mode and not mode:
                return
            keys.pop()
        keys.append(DeclaredKey(self._time, fifths, mode))

    def _add_warning(self, message: str) -> None:
        self._warning_lines.setdefault(message, self.line_number)

    def _set_bars(self) -> None:
        """If bars are numbered, a bar line without a number is a repeat sign inside a bar."""
        rows = self._bar_lines[: self._state[kernel.BAR_COUNT]].tolist()
        rows = [row for row in rows if row[0] < self._time]
        numbers = {onset: number for onset, number in rows if number != kernel.UNNUMBERED}
        onsets = sorted({0, *(numbers or dict(rows))})
        set_bars(self._score, onsets, self._opening_metre)
        if numbers:
            opening_number = max(0, next(iter(numbers.values())) - 1)
            self._score.bar_numbers = [numbers.get(onset, opening_number) for onset in onsets]


@lru_cache(maxsize=256)
def _parse_key(token: str) -> tuple[int, str] | None:
    """Return the signature and mode of a key such as `*e-:` or `*G:mix`."""
    if not (match := _KEY.fullmatch(token)):
        return None
    tonic, signs, mode = match.groups()
    if mode not in MODES:
        mode = "maj" if tonic.isupper() else "min"
    return get_signature_and_mode(tonic, signs.count("#") - signs.count("-"), mode)


@lru_cache(maxsize=256)
def _parse_metre(token: str) -> Fraction | None:
    """Return the bar length, in whole notes, of a metre such as `*M3/4`; `0` is a breve."""
    if not (match := _METRE.match(token)):
        return None
    beats, unit, multiplier = match.groups("1")
    beat_length = Fraction(int(multiplier), int(unit)) if int(unit) else Fraction(2 ** len(unit))
    return sum(map(int, beats.split("+"))) * beat_length
