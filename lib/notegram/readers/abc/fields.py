"""Parsers for the values of ABC's fields: key, clef, transposition, metre, unit length and text."""

import re
import unicodedata
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

from notegram.music import pitch
from notegram.readers.decoding import unescape_entities
from notegram.readers.text_keys import ORDER_OF_SHARPS, get_signature_and_mode

_ALTERS = {"": 0, "=": 0, "^": 1, "^^": 2, "_": -1, "__": -2}
_KEY = re.compile(
    r"(?:([A-G]|[a-g](?=[#b]?(?:m|\s|$)))([#b♯♭]?)\s*"
    r"((?ai:(?:maj|ion|min|aeo|dor|phr|lyd|mix|loc)[a-z]*+"
    r"|(?<!\s)m(?![a-z])|m(?![a-z=])))?)?"  # `m=` after a space sets the middle line.
)
_PITCH = re.compile(r"(\^\^?|__?|=|)([A-Ga-g])([,']{0,5})")
_ACCIDENTALS = re.compile(r"(?:(?:\^\^?|__?|=)[A-Ga-g][,']*)+")
_WORD = re.compile(r'(?:"[^"]*"|[^\s"])+')
_CLEF = re.compile(
    r"(?:clef=)?(treble|alto|tenor|baritone|bass|mezzo|soprano|perc|none|(?<==)[GCFP])?"
    r"[1-5]?([+-]8)?",
    re.IGNORECASE,
)
_NUMERIC_MODIFIER = re.compile(r"(transpose|t|octave)=([+-]?[0-9]{1,2})")
_METRE = re.compile(r"\(?([0-9]{1,4}(?: ?\+ ?[0-9]{1,4}){0,20})\)? */ *([1-9][0-9]{0,3})")
_UNIT_LENGTH = re.compile(r"([1-9][0-9]{0,3})(?: */ *([1-9][0-9]{0,3}))?")
# The letter steps that each number of semitones spans: 2 is a major second, 3 a minor third.
_STEPS_BY_SEMITONES = (0, 1, 1, 2, 2, 3, 3, 4, 5, 5, 6, 6)
_REFERENCE_PITCH = pitch.encode_pitch(0, 0, 5)  # `c`


class Key(NamedTuple):
    """The value of a `K:` field. Without a tonic, its accidentals modify the current key."""

    fifths: int | None
    mode: str | None
    by_default: bool
    signature: tuple[int, ...] | None
    """The alteration of each letter from C."""
    accidentals: tuple[tuple[int, int], ...]
    """The letter index and alteration of each accidental that overrides the signature."""
    modifiers: str
    """The rest of the field, for `parse_modifiers`."""


class Metre(NamedTuple):
    """A time signature; `beats` is 0 in free metre."""

    beats: int
    unit: int


class Modifiers(NamedTuple):
    """The clef and other modifiers of a `K:` or `V:` field."""

    settings: dict[str, Any]
    """New values of `Staff` attributes."""
    unknown_words: list[str]
    warnings: list[str]


FREE_METRE = Metre(0, 1)
EMPTY_SIGNATURE = (0,) * 7


@lru_cache(maxsize=1024)
def parse_key(value: str) -> Key:
    """Parse the `value` of a `K:` field.

    >>> parse_key("D Mixolydian")[:4]
    (1, 'mixolydian', False, (0, 0, 0, 1, 0, 0, 0))
    """
    if value[:2] in ("HP", "Hp"):  # the scale of the Highland pipes, printed or not
        return parse_key("Amix " + value[2:])
    match = _KEY.match(value)
    assert match  # Every part of the pattern is optional.
    tonic, sign, mode_word = match.groups()
    words = _WORD.findall(value[match.end() :])
    fifths = mode = signature = None
    if tonic:
        abbreviation = (mode_word or "maj")[:3].lower()
        alter = 0 if not sign else 1 if sign in "#♯" else -1
        fifths, mode = get_signature_and_mode(
            tonic, alter, "min" if abbreviation == "m" else abbreviation
        )
        signature = tuple((fifths - ORDER_OF_SHARPS.index(name) + 6) // 7 for name in pitch.LETTERS)
    if "exp" in words or (not tonic and value[:4].lower() == "none"):
        signature = EMPTY_SIGNATURE
    accidentals = tuple(
        (pitch.LETTERS.index(letter.upper()), _ALTERS[sign])
        for sign, letter, _ in _PITCH.findall("".join(filter(_ACCIDENTALS.fullmatch, words)))
    )
    modifiers = [word for word in words if word != "exp" and not _ACCIDENTALS.fullmatch(word)]
    return Key(fifths, mode, not mode_word, signature, accidentals, " ".join(modifiers))


@lru_cache(maxsize=1024)
def parse_modifiers(value: str) -> Modifiers:
    """Parse the modifiers in `value`, such as `clef=treble-8 sound=c_B name="Tenor"`."""
    settings, unknown_words, warnings = modifiers = Modifiers({}, [], [])
    for word in _WORD.findall(re.sub(r" ?= ?", "=", value)):
        name, _, argument = word.partition("=")
        if match := _NUMERIC_MODIFIER.fullmatch(word):
            if name == "octave":
                settings["octave"] = int(match[2])
            else:
                settings["sound_interval"] = spell_semitones(int(match[2]))
        elif word in ("-8va", "+8va"):  # predates the standard; comes with %%MIDI transpose
            settings["sound_interval"] = spell_semitones(int(word[0] + "12"))
        elif clef := _CLEF.fullmatch(word):
            settings["clef_octave"] = int(clef[2] or 0) // 8
            settings["has_percussion_clef"] = (clef[1] or "").lower() in ("perc", "p")
        elif name in ("name", "nm"):
            settings["name"] = " ".join(
                unescape_text(argument.strip('"')).replace(r"\n", " ").split()
            )
        elif name in ("sound", "score", "shift", "instrument") and argument:
            _parse_transposition(name, argument, modifiers)
        elif "=" not in word:
            unknown_words.append(word)
    return Modifiers(settings, unknown_words, warnings)


def _parse_transposition(name: str, argument: str, modifiers: Modifiers) -> None:
    """Add the setting of a transposition modifier of ABC 2.2 to `modifiers`."""
    pitches = parse_pitches(argument.partition(";")[0].replace("/", ""))
    if name == "instrument" and pitches:
        interval = pitches[0] - _REFERENCE_PITCH
        is_concert_pitch = argument.endswith("concert")  # as in `_B;abc@concert`
        modifiers.settings["sound_interval"] = 0 if is_concert_pitch else interval
        modifiers.settings["score_interval"] = -interval if is_concert_pitch else 0
        if pitches[0] != pitches[-1]:
            modifiers.warnings.append(
                f"assumed that the notes under instrument={argument[:20]} are at written pitch"
            )
    elif len(pitches) == 2 or (pitches and name == "score"):
        modifiers.settings[f"{name}_interval"] = [*pitches, _REFERENCE_PITCH][1] - pitches[0]
    else:
        modifiers.warnings.append(f"ignored {name}={argument[:20]}, which is not an interval")


def parse_pitches(text: str) -> list[int]:
    """Return the codes of the one or two pitches in `text`, such as `c_B`; otherwise `[]`."""
    if not re.fullmatch(f"(?:{_PITCH.pattern}){{1,2}}[#b]?", text):
        return []
    return [
        pitch.encode_pitch(
            pitch.LETTERS.index(letter.upper()),
            _ALTERS[sign],
            4 + letter.islower() + marks.count("'") - marks.count(","),
        )
        for sign, letter, marks in _PITCH.findall(text)[:2]
    ]


def spell_semitones(semitones: int) -> int:
    """Return the code of the most common interval of so many `semitones`."""
    octaves, remainder = divmod(semitones, 12)
    return pitch.encode_interval(7 * octaves + _STEPS_BY_SEMITONES[remainder], semitones)


@lru_cache(maxsize=1024)
def parse_metre(value: str) -> Metre | None:
    """Parse the `value` of an `M:` field; return None if it is invalid."""
    if value.lower() in ("", "none"):
        return FREE_METRE
    if value in ("C", "C|", "c", "c|"):
        return Metre(4, 4)
    if not (match := _METRE.search(value)):
        return None
    return Metre(sum(int(group) for group in match[1].split("+")), int(match[2]))


@lru_cache(maxsize=1024)
def parse_unit_length(value: str) -> Fraction | None:
    """Parse the `value` of an `L:` field as whole notes; return None if it is invalid."""
    if not (match := _UNIT_LENGTH.match(value)) or value[match.end() :].startswith("/"):
        return None
    return Fraction(int(match[1]), int(match[2] or 1))


def get_default_unit_length(metre: Metre) -> Fraction:
    """Return the unit note length, in whole notes, of a tune in `metre` that has no `L:`."""
    return Fraction(1, 16 if 0 < 4 * metre.beats < 3 * metre.unit else 8)


_COMBINING_MARKS = dict(
    zip("`'^~\"cuvH", "\u0300\u0301\u0302\u0303\u0308\u0327\u0306\u030c\u030b", strict=True)
)
_LIGATURES = dict(
    zip(("ss", "ae", "AE", "oe", "OE", "aa", "AA", "/o", "/O"), "ßæÆœŒåÅøØ", strict=True)
)
_ESCAPE = re.compile(
    r"\\(?:u((?![dD][89a-fA-F])[0-9a-fA-F]{4})|([`'^~\"cuvH])([A-Za-z])"
    r"|(ss|ae|AE|oe|OE|aa|AA|/o|/O)|([\\%&]))"
)


def unescape_text(value: str) -> str:
    r"""Resolve the backslash escapes and entities in the text `value`.

    >>> unescape_text(r"Fr\`ere &amp; s\oeur")
    'Frère & sœur'
    """
    value = unescape_entities(value)
    return _ESCAPE.sub(_resolve_escape, value) if "\\" in value else value


def _resolve_escape(escape: re.Match[str]) -> str:
    code_point, accent, letter, ligature, literal = escape.groups()
    if code_point:
        return chr(int(code_point, 16))
    if accent:
        return unicodedata.normalize("NFC", letter + _COMBINING_MARKS[accent])
    return literal or _LIGATURES[ligature]
