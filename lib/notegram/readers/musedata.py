"""The MuseData reader. Stage 2 is parsed here; the older stage 1 goes through music21."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from itertools import accumulate

from notegram.errors import ReadError
from notegram.music import pitch
from notegram.music.score import GRACE, TIE_START, DeclaredKey, Score
from notegram.readers.decoding import decode_plain_text
from notegram.readers.notation import (
    CUES_EXCLUDED,
    convert_to_ticks,
    create_concert_key,
    find_composition_year,
    select_majority_keys,
)
from notegram.readers.text_ticks import parse_with_exact_ticks, set_bars
lazy from notegram.readers.music21_formats import parse_musedata_stage_1

type Record = tuple[int, str]
"""A line number and the line."""

# The groups are the kind of note (`g` grace, `c` cue, a space for a further note of a chord),
# the letter, the accidentals and the octave.
_NOTE = re.compile(r"( ?[gc]? ?)([A-G])(#{0,2}|f{1,2})(\d)", re.ASCII)
_TIME_RECORD = re.compile(r"rest|ire?st|back")
_ATTRIBUTE = re.compile(r"\b([KQTX]):(-?\d{1,5})(?:/(\d{1,3}))?", re.ASCII)
_REFERENCE = re.compile(r"^@@@(COM|ODT): *(.*)", re.MULTILINE)
_GROUPS_PREFIX = "group memberships:"
_METRE_SYMBOLS = {("1", "1"), ("0", "0")}  # common time and alla breve
_BASE_40_LETTERS = (0, 6, 12, 17, 23, 29, 35, 40)
_OCTAVE_DOUBLING = 1000
_DURATION_COLUMNS, _TIE_COLUMN, _LYRICS_COLUMNS = slice(5, 8), slice(8, 9), slice(43, None)


@dataclass(slots=True)
class _Bar:
    """One bar of one part. Times are in quarter notes from its start."""

    number: int | None = None
    length: Fraction = Fraction(0)
    notes: list[tuple[int, Fraction, Fraction, int, int, int]] = field(default_factory=list)
    """Voice, onset, duration, written pitch, sounding pitch and flags."""
    keys: list[tuple[Fraction, int, int]] = field(default_factory=list)
    """Onset, written signature and transposition."""


def parse_musedata(data: bytes, encoding: str | None = None) -> list[Score]:
    """Parse one part, or the concatenated parts of one movement.

    Args:
        data: The file's content.
        encoding: A codec name, or None to detect the encoding.
    """
    text = decode_plain_text(data, encoding)
    if not re.search(r"^\$", text, re.MULTILINE):
        return parse_musedata_stage_1(text)
    warnings: list[str] = []
    parts = [_Part(records, warnings) for records in _split_parts(text, warnings)]
    # A part may be present once for printing and once for playback.
    if any("score" in part.groups for part in parts):
        if not all("score" in part.groups for part in parts):
            warnings.append("parts outside the group `score` were excluded")
        parts = [part for part in parts if "score" in part.groups]
    if not parts:
        return []
    score = parse_with_exact_ticks(partial(_build_score, parts))
    references = dict(reversed(_REFERENCE.findall(text)))
    score.title, score.composer = parts[0].title, references.get("COM")
    score.year = find_composition_year([("date", references.get("ODT"))])
    score.warnings = list(dict.fromkeys(warnings))
    return [score]


def _split_parts(text: str, warnings: list[str]) -> Iterator[list[Record]]:
    """Yield the records of each part, without comments and footnotes."""
    records: list[Record] = []
    is_comment = is_footnote = has_music = False
    for line_number, line in enumerate(text.split("\n"), 1):
        if line.startswith("&"):
            is_comment = not is_comment
        elif is_comment or line.startswith("@"):
            continue
        elif line.startswith(("/END", "/eof")):
            if has_music:
                yield records
            records, is_footnote, has_music = [], False, False
        elif line.startswith("/FINE"):
            is_footnote = True
        elif not is_footnote:
            records.append((line_number, line))
            has_music |= line.startswith("$")
    if has_music:
        warnings.append("the last part has no /END record, so the file may be truncated")
        yield records


class _Part:
    """Parses the `records` of one part, and appends to `warnings`."""

    def __init__(self, records: list[Record], warnings: list[str]) -> None:
        self.bars = [_Bar()]
        self.first_metre: Fraction | None = None
        self.transposition = self.lyric_count = 0
        self._warnings = warnings
        self._divisions, self._voice = 0, 1
        self._time = self._chord_onset = self._chord_duration = Fraction(0)
        self._chord_kind = ""

        start = next(index for index, (_, line) in enumerate(records) if line.startswith("$"))
        header = [line.strip() for _, line in records[:start]]
        self.title, self.name, self.groups = _parse_header(header)
        for line_number, line in records[start:]:
            try:
                self._parse_record(line)
            except ValueError as error:
                warnings.append(f"line {line_number}: the record was ignored, since {error}")
        if not (self.bars[-1].length or self.bars[-1].notes):
            self.bars.pop()

    def _parse_record(self, line: str) -> None:
        if match := _NOTE.match(line):
            self._add_note(line, match)
        elif line.startswith("back"):
            self._time = max(self._time - self._parse_duration(line), Fraction(0))
            self._voice += 1
        elif _TIME_RECORD.match(line):
            self._advance_time(self._parse_duration(line))
        elif line.startswith("m"):
            if self.bars[-1].length:
                self.bars.append(_Bar())
            number = line[8:12].strip()
            self.bars[-1].number = int(number) if number.isdecimal() else None
            self._time, self._voice = Fraction(0), 1
        elif line.startswith("$"):
            self._set_attributes(re.split(r"\bD\d?:", line)[0])
        elif line.startswith(tuple("ABCDEFGg")):
            if line[0] != "g":
                self._advance_time(self._parse_duration(line))
            raise ValueError(f"{line[:5].strip()!r} is not a pitch")

    def _set_attributes(self, line: str) -> None:
        attributes = {name: values for name, *values in _ATTRIBUTE.findall(line)}
        if "Q" in attributes:
            self._divisions = int(attributes["Q"][0])
        if "X" in attributes:
            self.transposition = _decode_base_40(int(attributes["X"][0]))
        if "K" in attributes:
            self.bars[-1].keys.append((self._time, int(attributes["K"][0]), self.transposition))
        if "T" in attributes and self.first_metre is None:
            count, unit = attributes["T"]
            if (count, unit) in _METRE_SYMBOLS:
                self.first_metre = Fraction(1)
            elif int(unit or 0):
                self.first_metre = Fraction(int(count), int(unit))

    def _parse_duration(self, line: str) -> Fraction:
        if self._divisions <= 0:
            raise ReadError("a note or rest precedes the divisions per quarter note (Q:)")
        if not (text := line[_DURATION_COLUMNS].strip()).isdecimal():
            raise ValueError(f"its duration is {text!r}")
        return Fraction(int(text), self._divisions)

    def _advance_time(self, duration: Fraction) -> None:
        self._time += duration
        self.bars[-1].length = max(self.bars[-1].length, self._time)

    def _add_note(self, line: str, match: re.Match[str]) -> None:
        prefix, letter, accidentals, octave = match.groups()
        is_chord_tone = " " in prefix
        kind = prefix.strip() or (self._chord_kind if is_chord_tone else "")
        self._chord_kind = kind
        if kind == "c":
            self._warnings.append(CUES_EXCLUDED)
            return
        if kind == "g":
            onset, duration = self._time, Fraction(0)
        elif is_chord_tone:
            has_duration = line[_DURATION_COLUMNS].strip()
            duration = self._parse_duration(line) if has_duration else self._chord_duration
            onset = self._chord_onset
        else:
            onset = self._chord_onset = self._time
            duration = self._chord_duration = self._parse_duration(line)
            self._advance_time(duration)
            self.lyric_count += any(map(str.isalpha, line[_LYRICS_COLUMNS]))
        alteration = accidentals.count("#") - accidentals.count("f")
        written = pitch.encode_pitch(pitch.LETTERS.index(letter), alteration, int(octave))
        flags = GRACE * (not duration) | TIE_START * (line[_TIE_COLUMN] == "-")
        self.bars[-1].notes.append(
            (self._voice, onset, duration, written, written + self.transposition, flags)
        )


def _parse_header(lines: list[str]) -> tuple[str | None, str, list[str]]:
    """Return the title, the part name and the groups. They precede the memberships record."""
    for index, line in enumerate(lines[4:], 4):
        if line.lower().startswith(_GROUPS_PREFIX):
            work_title, movement_title, part_name = lines[index - 4 : index - 1]
            title = ": ".join(filter(None, (work_title, movement_title))) or None
            return title, part_name, re.findall(r"\w+", line.lower().removeprefix(_GROUPS_PREFIX))
    return None, "", []


def _decode_base_40(value: int) -> int:
    """Return the interval code of a transposition in Hewlett's base-40 system.

    >>> _decode_base_40(-11) == pitch.encode_interval(-2, -3)
    True
    """
    if value > _OCTAVE_DOUBLING // 2:
        value -= _OCTAVE_DOUBLING
    octaves, position = divmod(value, 40)
    steps = min(range(8), key=lambda index: abs(_BASE_40_LETTERS[index] - position))
    semitones = (*pitch.SEMITONES, 12)[steps] + position - _BASE_40_LETTERS[steps]
    return pitch.encode_interval(steps, semitones) + octaves * pitch.OCTAVE


def _build_score(parts: list[_Part], divisions: int) -> Score:
    def convert_time(quarters: Fraction) -> int:
        return convert_to_ticks(quarters, divisions)

    lengths = [[convert_time(bar.length) for bar in part.bars] for part in parts]
    # With shared bar lines, a mistyped duration in one part does not shift its later bars.
    if len(set(map(len, lengths))) == 1:
        lengths = [[max(bar_lengths) for bar_lengths in zip(*lengths, strict=True)]] * len(parts)
    score = Score(divisions=divisions, marks_tie_stops=False)
    fields: list[int] = []
    part_keys: list[tuple[bool, list[DeclaredKey]]] = []
    for number, (part, bar_lengths) in enumerate(zip(parts, lengths, strict=True), 1):
        keys = []
        for bar, start in zip(part.bars, accumulate(bar_lengths, initial=0), strict=False):
            for voice, onset, duration, *pitches_and_flags in bar.notes:
                fields += number, voice, start + convert_time(onset), convert_time(duration)
                fields += pitches_and_flags
            keys += [
                create_concert_key(start + convert_time(onset), fifths, "", transposition)
                for onset, fifths, transposition in bar.keys
            ]
        part_keys.append((pitch.get_fifths(part.transposition) != 0, keys))
        if part.name:
            score.part_names[number] = part.name
        if part.lyric_count:
            score.lyric_counts[number] = part.lyric_count
    score.notes, score.keys = fields, select_majority_keys(part_keys)
    set_bars(
        score, list(accumulate(lengths[0], initial=0))[:-1], parts[0].first_metre or Fraction()
    )
    score.bar_numbers = _get_bar_numbers(parts[0].bars) or score.bar_numbers
    return score


def _get_bar_numbers(bars: list[_Bar]) -> list[int]:
    """Return the printed numbers, if any. An unnumbered bar has that of the previous one."""
    numbers = [bar.number for bar in bars if bar.number is not None]
    if not numbers:
        return []
    number = numbers[0] - 1
    return [number := number if bar.number is None else bar.number for bar in bars]
