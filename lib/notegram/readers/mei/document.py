"""Splits an MEI document into works, and builds a `Score` for each."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from notegram.errors import ReadError
from notegram.limits import MAX_NOTES
from notegram.music import pitch
from notegram.music.score import DeclaredKey, Score
from notegram.readers.decoding import decode_bytes
from notegram.readers.mei.markup import MarkupResolver, get_text
from notegram.readers.mei.measures import Measure, MeasureCollector
from notegram.readers.mei.noteheads import Notehead, iterate_noteheads
from notegram.readers.mei.staves import StaffRegistry
from notegram.readers.mei.timeline import Timeline
from notegram.readers.mei.timing import set_times
from notegram.readers.notation import (
    convert_to_ticks,
    create_concert_key,
    find_composition_year,
    select_majority_keys,
)
from notegram.readers.text_ticks import parse_with_exact_ticks, set_bars
from notegram.readers.xml_tree import parse_xml

_ROOT_NAMES = ("mei", "meiCorpus", "music")
_BAR_NUMBER = re.compile(r"\d{1,9}", re.ASCII)
_DATE_ATTRIBUTES = ("isodate", "enddate", "notafter", "startdate", "notbefore")


class _Section(NamedTuple):
    """The content of a `score`, or of one of several `part` elements, which all start at time 0."""

    staves: StaffRegistry
    measures: list[Measure]
    noteheads: list[Notehead]


def parse_mei(data: bytes, encoding: str | None = None) -> list[Score]:
    """Return one score per movement (`mdiv`) of an MEI document.

    Args:
        data: The file's content.
        encoding: A codec name, or None to detect the encoding.
    """
    root = _parse_tree(data, encoding)
    resolver = MarkupResolver(root)
    scores = []
    for document in root.iterfind("mei") if root.tag == "meiCorpus" else [root]:
        title, composer, year = _get_credits(document)
        movements = list(_iterate_movements(document))
        for movement, music in movements:
            warnings: list[str] = []
            try:
                sections = [
                    _read_section(resolver.resolve_element(item, warnings), warnings)
                    for item in music
                ]
                score = parse_with_exact_ticks(partial(_build_score, sections))
            except ReadError as error:
                score = Score(error=str(error))
            score.title, score.composer, score.year = title, composer, year
            if len(movements) > 1 and (label := movement.get("label") or movement.get("n")):
                score.title = f"{title}: {label}" if title else label
            score.warnings = list(dict.fromkeys(warnings))
            scores.append(score)
    return scores


def _parse_tree(data: bytes, encoding: str | None) -> Element:
    parse_xml(data, _ROOT_NAMES, encoding)  # enforces the limits and rejects entities
    try:
        return ElementTree.fromstring(decode_bytes(data, encoding).lstrip())
    except ElementTree.ParseError as error:
        raise ReadError(f"not well-formed XML: {error}") from None


def _iterate_movements(document: Element) -> Iterator[tuple[Element, list[Element]]]:
    """Yield each `mdiv` that has music, with its `score` or else its `part` elements."""
    for body in document.iter("body"):
        for movement in body.iter("mdiv"):
            if music := movement.findall("score")[:1] or movement.findall("parts/part"):
                yield movement, music


def _get_credits(document: Element) -> tuple[str | None, str | None, int | None]:
    statement = "meiHead/fileDesc/titleStmt"
    titles = (
        get_text(title, ("titlePart",)) or get_text(title)
        for path in (f"{statement}/title", "meiHead//work//title")
        for title in document.iterfind(path)
    )
    composers = (
        get_text(composer)
        for parent in (statement, "meiHead//work")
        for path in ("composer", "persName[@role='composer']", "persName[@role='creator']")
        for composer in document.iterfind(f"{parent}//{path}")
    )
    dates = (
        ("date", text)
        for date in document.iterfind("meiHead//work//creation//date")
        if "notbefore" not in date.attrib or "notafter" not in date.attrib or get_text(date)
        for text in (get_text(date), *map(date.get, _DATE_ATTRIBUTES))
    )
    return (
        next(filter(None, titles), None),
        next(filter(None, composers), None),
        (find_composition_year(dates)),
    )


def _read_section(element: Element, warnings: list[str]) -> _Section:
    collector = MeasureCollector(element, warnings)
    timeline = Timeline(collector.measures)
    set_times(timeline, warnings)
    return _Section(
        collector.staves, collector.measures, list(iterate_noteheads(timeline, warnings))
    )


def _build_score(sections: list[_Section], divisions: int) -> Score:
    score = Score(divisions=divisions, marks_tie_stops=False)
    fields: list[int] = []
    staff_keys: list[tuple[bool, list[DeclaredKey]]] = []
    part_offset = 0
    for staves, measures, noteheads in sections:
        parts = {name: part_offset + part for name, part in staves.parts.items()}
        fields += _get_note_fields(noteheads, parts, divisions)
        staff_keys += _get_staff_keys(measures, divisions)
        score.part_names |= {part_offset + part: name for part, name in staves.part_names.items()}
        score.part_programs |= {
            part_offset + part: program for part, program in staves.part_programs.items()
        }
        score.lyric_counts |= _count_lyrics(measures, parts)
        part_offset = max(parts.values(), default=part_offset)
    score.notes, score.keys = fields, select_majority_keys(staff_keys)
    _set_bars(score, max((section.measures for section in sections), key=len))
    return score


def _get_note_fields(noteheads: list[Notehead], parts: dict[str, int], divisions: int) -> list[int]:
    """Flatten `noteheads`. The layers of all staves of a part are its voices."""
    fields: list[int] = []
    voices: defaultdict[int, dict[tuple[str, str], int]] = defaultdict(dict)
    for staff_name, layer_name, onset, duration, *pitches_and_flags in noteheads:
        part_voices = voices[part := parts[staff_name]]
        fields += part, part_voices.setdefault((staff_name, layer_name), len(part_voices) + 1)
        fields += convert_to_ticks(onset, divisions), convert_to_ticks(duration, divisions)
        fields += pitches_and_flags
    return fields


def _get_staff_keys(
    measures: list[Measure], divisions: int
) -> list[tuple[bool, list[DeclaredKey]]]:
    """Return, for each pitched staff, whether it transposes and its key at each bar line."""
    keys: defaultdict[str, list[DeclaredKey]] = defaultdict(list)
    is_transposing: dict[str, bool] = {}
    for measure in measures:
        onset = convert_to_ticks(measure.onset, divisions)
        for layer in measure.layers:
            state = layer.events[0].state if layer.events else layer.state
            if state.fifths is not None and not state.is_percussion:
                is_transposing[layer.staff_name] = pitch.get_fifths(state.transposition) != 0
                keys[layer.staff_name].append(
                    create_concert_key(onset, state.fifths, state.mode, state.transposition)
                )
    return [(is_transposing[name], staff_keys) for name, staff_keys in keys.items()]


def _count_lyrics(measures: list[Measure], parts: dict[str, int]) -> dict[int, int]:
    return Counter(
        parts[layer.staff_name]
        for measure in measures
        for layer in measure.layers
        for event in layer.events
        if "syl" in event.element.attrib or next(event.element.iter("syl"), None) is not None
    )


def _set_bars(score: Score, measures: list[Measure]) -> None:
    """Use the printed numbers, if any; an unnumbered bar has that of the previous one."""
    if sum(measure.bar_count for measure in measures) > MAX_NOTES:
        raise ReadError(f"the work exceeds the limit of {MAX_NOTES:,} bars")
    onsets, numbers, number = [], [], 0
    for measure in measures:
        if match := _BAR_NUMBER.match(measure.element.get("n", "")):
            number = int(match[0])
        for index in range(measure.bar_count):
            onsets.append(convert_to_ticks(measure.onset + index * measure.length, score.divisions))
            numbers.append(number + index)
        number = numbers[-1]
    if measures:
        set_bars(score, onsets, (measures[0].metre_length or Fraction(0)) / 4)
    if any("n" in measure.element.attrib for measure in measures):
        score.bar_numbers = numbers
