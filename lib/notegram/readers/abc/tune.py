"""Parses one ABC tune line by line: fields update the voices, and music code is collected."""

import re
from collections.abc import Callable, Iterable

from notegram.errors import ReadError
from notegram.limits import MAX_TICKS
from notegram.music.score import Score
from notegram.readers.abc import fields, layout, line_types
from notegram.readers.abc.music_code import MusicCode
from notegram.readers.abc.staff import Staff
from notegram.readers.text_ticks import convert_to_ticks

_COMMENT = re.compile(r"(?<!\\)%.*")
_INLINE_FIELD_START = re.compile(r"\[[A-Za-z]:")
# Strings and comments are matched to skip them. An unclosed field ends after its first word.
_INLINE_FIELD = re.compile(r'"(?:[^"\\]++|\\.?)*+"?|%.*|\[([A-Za-z]):(?:([^\]]*+)\]|( *[^\s|]*+))')
_NOT_YET_MUSIC = re.compile(r"""(?:[\s():.~H-WYh-wy`\\$#*;?@]|"[^"]*+"|![^!\s|]*+!|%.*)*+""")
_SYLLABLE = re.compile(r"[^\s_*|-]+")
_DIRECTIVE = re.compile(
    r"propagate-accidentals +(?P<propagation>not|octave|pitch)"
    r"|MIDI[ =]+(?:transpose +(?P<transpose>[+-]?[0-9]{1,2})|channel +(?P<channel>[0-9]{1,2})"
    r"|program +(?:(?P<program_channel>[0-9]{1,2}) +)?(?P<program>[0-9]{1,3}))\b"
    r"|(?P<modifier>(?:sound|shift) +\S+)|(?P<include>abc-include)"
)
_PROPAGATIONS = {
    "pitch": layout.PROPAGATE_PITCH,
    "octave": layout.PROPAGATE_OCTAVE,
    "not": layout.PROPAGATE_NOT,
}
_MAX_VOICE_COUNT = 1000


class TuneParser:
    """Parses one tune at `divisions` ticks per quarter note."""

    def __init__(self, divisions: int) -> None:
        self._score = Score(divisions=divisions, marks_tie_stops=False)
        self._code = MusicCode()
        self._line_number = 0
        self._in_header = True
        self._header_staff = self._staff = Staff()
        """`_staff` is the header's until the music begins, then the current voice's."""
        self._declared_settings: dict[str, dict[str, object]] = {}
        """The `Staff` attributes that the header gives each voice ID, in part order."""
        self._staves: dict[str, Staff] = {}
        self._programs_by_channel: dict[int, int] = {}
        self._is_first_verse = False
        self._warning_lines: dict[str, int] = {}

    def parse_tune(self, file_header: list[tuple[int, str]], lines: list[str], start: int) -> Score:
        """Return the score of the tune.

        Args:
            file_header: The line number and text of each field that all tunes inherit.
            lines: The tune's lines, stripped.
            start: The line number of `lines[0]`.
        """
        score = self._score
        try:
            if file_header:
                self._parse_lines(file_header, [])
            default_composer, score.composer = score.composer, None
            self._parse_lines(enumerate(lines, start), lines)
            if self._in_header:
                raise ReadError("the tune ends without a K: field")
        except ReadError as error:
            raise ReadError(f"line {self._line_number}: {error}") from None
        score.composer = score.composer or default_composer
        if self._staves:
            self._set_parts(
                self._code.fill_score(score, list(self._staves.values()), self._add_warning)
            )
        warnings = sorted(self._warning_lines.items(), key=lambda warning: warning[1])
        score.warnings = [f"line {line_number}: {message}" for message, line_number in warnings]
        return score

    def _parse_lines(self, numbered_lines: Iterable[tuple[int, str]], lines: list[str]) -> None:
        remaining_lines = iter(numbered_lines)
        follows_empty_line = False
        is_double_spaced: bool | None = None
        for self._line_number, line in remaining_lines:
            if not line:
                if is_double_spaced is None:
                    is_double_spaced = line_types.is_double_spaced(lines)
                if not is_double_spaced and self._code.has_notes():
                    self._skip_free_text(remaining_lines)
                follows_empty_line = True
            elif line[0] == "%":
                if line[1:2] == "%":
                    self._apply_directive(line[2:])
            elif line[1:2] == ":" and line_types.FIELD.match(line):
                if handler := _FIELD_HANDLERS.get(line[0]):
                    handler(self, (_COMMENT.sub("", line[2:]) if "%" in line else line[2:]).strip())
            elif self._in_header:
                self._add_warning("ignored a line before the K: field that is not a field")
            elif follows_empty_line and not line_types.is_music(line, bool(is_double_spaced)):
                self._add_warning("ignored text after an empty line")
            else:
                follows_empty_line, self._is_first_verse = False, True
                self._add_music_line(line)

    def _skip_free_text(self, numbered_lines: Iterable[tuple[int, str]]) -> None:
        """Consume the lines after the empty line that ends the tune."""
        for line_number, line in numbered_lines:
            if "|" in line and line_types.is_music(line):
                message = f"ignored music after line {self._line_number}: an empty line ends a tune"
                self._add_warning(message, line_number)

    def _add_music_line(self, line: str) -> None:
        start = 0
        if "[" in line and _INLINE_FIELD_START.search(line):
            for match in _INLINE_FIELD.finditer(line):
                letter, value, unclosed_value = match.groups()
                if not letter:
                    continue
                self._add_fragment(line[start : match.start()])
                start = match.end()
                if value is None:
                    self._add_warning(f"the field {match[0][:20]!r} has no closing bracket")
                if handler := _FIELD_HANDLERS.get(letter):
                    handler(self, (value or unclosed_value or "").strip())
        self._add_fragment(line[start:])

    def _add_fragment(self, fragment: str) -> None:
        if not self._staves:
            if _NOT_YET_MUSIC.fullmatch(fragment):  # A field may still select another voice.
                return
            self._select_voice(next(iter(self._declared_settings), "1"))
            self._start_segment()
        if fragment:
            self._code.append(fragment, self._line_number)

    def _set_title(self, value: str) -> None:
        self._score.title = self._score.title or fields.unescape_text(value) or None

    def _set_composer(self, value: str) -> None:
        self._score.composer = self._score.composer or fields.unescape_text(value) or None

    def _count_lyrics(self, value: str) -> None:
        if self._staves and value and self._is_first_verse:
            counts, part = self._score.lyric_counts, self._staff.part
            counts[part] = counts.get(part, 0) + max(1, len(_SYLLABLE.findall(value)))
            self._is_first_verse = False

    def _report_macro(self, value: str) -> None:
        self._add_warning("macros (m:) are not expanded")

    def _set_unit_length(self, value: str) -> None:
        if not (unit_length := fields.parse_unit_length(value)):
            self._add_warning(f"ignored L:{value[:20]}, which is not a note length such as 1/8")
            return
        self._staff.unit_ticks = convert_to_ticks(unit_length, self._score.divisions)
        if self._staff.unit_ticks > MAX_TICKS:
            raise ReadError("the work is too long to be timed exactly")
        self._start_segment()

    def _set_metre(self, value: str) -> None:
        metre = fields.parse_metre(value)
        if metre is None:
            self._add_warning(f"M:{value[:20]} is not a metre; assumed free metre")
        self._staff.metre = metre or fields.FREE_METRE
        self._start_segment()

    def _set_key(self, value: str) -> None:
        key, staff = fields.parse_key(value), self._staff
        if key.fifths is not None:
            staff.key = key
        staff.signature = key.signature or staff.signature
        if key.accidentals:
            alters = dict(enumerate(staff.signature)) | dict(key.accidentals)
            staff.signature = tuple(alters.values())
        if key.modifiers:
            modifiers = self._parse_modifiers(key.modifiers)
            _update_staff(staff, modifiers.settings)
            if modifiers.unknown_words:
                self._add_warning(
                    f"ignored {' '.join(modifiers.unknown_words)[:20]!r} in K:{value[:20]}"
                )
        self._in_header = False
        if not staff.unit_ticks:
            unit_length = fields.get_default_unit_length(staff.metre)
            staff.unit_ticks = convert_to_ticks(unit_length, self._score.divisions)
        self._start_segment(resets_accidentals=bool(key.signature))

    def _apply_directive(self, value: str) -> None:
        if not (match := _DIRECTIVE.match(value)):
            return
        if match["include"]:
            self._add_warning("the file that abc-include names was not opened")
        elif match["propagation"]:
            self._staff.propagation = _PROPAGATIONS[match["propagation"]]
            self._start_segment()
        elif match["transpose"]:
            self._update_voice({"sound_interval": fields.spell_semitones(int(match["transpose"]))})
        elif match["modifier"]:
            self._update_voice(self._parse_modifiers("=".join(match["modifier"].split())).settings)
        elif match["channel"]:
            self._update_voice({"midi_channel": int(match["channel"])})
        elif match["program_channel"]:
            self._programs_by_channel.setdefault(
                int(match["program_channel"]), int(match["program"])
            )
        elif self._in_header or self._staff.midi_program is None:
            self._update_voice({"midi_program": int(match["program"])})

    def _update_voice(self, settings: dict[str, object]) -> None:
        """Apply `settings` to the current voice, which in the header is the last one declared."""
        if self._in_header and self._declared_settings:
            self._declared_settings[next(reversed(self._declared_settings))] |= settings
        else:
            _update_staff(self._staff, settings)
            self._start_segment()

    def _set_voice(self, value: str) -> None:
        voice_id, modifiers = [*value.split(maxsplit=1), "", ""][:2]
        if "|" in modifiers:
            self._add_warning("ignored music on the line of a V: field")
        settings = self._parse_modifiers(modifiers).settings if modifiers else {}
        if self._in_header:
            self._declared_settings.setdefault(voice_id, {}).update(settings)
        else:
            self._select_voice(voice_id)
            _update_staff(self._staff, settings)
            self._start_segment()

    def _parse_modifiers(self, value: str) -> fields.Modifiers:
        modifiers = fields.parse_modifiers(value)
        for warning in modifiers.warnings:
            self._add_warning(warning)
        return modifiers

    def _select_voice(self, voice_id: str) -> None:
        if voice_id not in self._staves:
            settings = self._declared_settings.setdefault(voice_id, {})
            if len(self._declared_settings) > _MAX_VOICE_COUNT:
                raise ReadError(f"the tune exceeds the limit of {_MAX_VOICE_COUNT:,} voices")
            staff = self._header_staff.copy()
            staff.voice_index = len(self._staves)
            staff.part = list(self._declared_settings).index(voice_id) + 1
            staff.name = "" if voice_id.isdigit() else voice_id
            _update_staff(staff, settings)
            self._staves[voice_id] = staff
            self._header_staff.midi_channel = None  # Only the first voice inherits a channel.
        self._staff = self._staves[voice_id]

    def _start_segment(self, resets_accidentals: bool = False) -> None:
        if self._staves:
            self._code.start_segment(self._staff, resets_accidentals)

    def _set_parts(self, sounding_staves: list[Staff]) -> None:
        if not sounding_staves and any(staff.is_percussion for staff in self._staves.values()):
            self._add_warning("all its notes are unpitched percussion")
        for staff in sounding_staves:
            if staff.name:
                self._score.part_names[staff.part] = staff.name
            program = staff.midi_program
            if program is None:  # By default, voices take the channels in order.
                program = self._programs_by_channel.get(staff.midi_channel or staff.part)
            if program is not None and program < 128:
                self._score.part_programs[staff.part] = program

    def _add_warning(self, message: str, line_number: int | None = None) -> None:
        self._warning_lines.setdefault(message, line_number or self._line_number)


def _update_staff(staff: Staff, settings: dict[str, object]) -> None:
    for name, value in settings.items():
        setattr(staff, name, value)


_FIELD_HANDLERS: dict[str, Callable[[TuneParser, str], None]] = {
    "T": TuneParser._set_title,
    "C": TuneParser._set_composer,
    "w": TuneParser._count_lyrics,
    "m": TuneParser._report_macro,
    "L": TuneParser._set_unit_length,
    "M": TuneParser._set_metre,
    "K": TuneParser._set_key,
    "I": TuneParser._apply_directive,
    "V": TuneParser._set_voice,
}
