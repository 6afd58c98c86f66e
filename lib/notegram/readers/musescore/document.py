"""Assembles the staves of a MuseScore document into a `Score`, and reads its header."""

from collections import Counter
from functools import lru_cache, partial
from itertools import compress

import numpy as np

from notegram.errors import ReadError
from notegram.music import pitch
from notegram.music.score import Score
from notegram.readers.musescore.bars import compute_bars
from notegram.readers.musescore.layout import Layout
from notegram.readers.musescore.note_rows import Staff, build_note_rows
from notegram.readers.musescore.noteheads import read_noteheads
from notegram.readers.musescore.parts import Part, read_formatted_text, read_parts
from notegram.readers.musescore.pitch_context import (
    PitchContext,
    read_spanner_map,
    read_staff_elements,
)
from notegram.readers.musescore.timing import compute_times
from notegram.readers.notation import WarningLog, find_composition_year, select_majority_keys
from notegram.readers.text_ticks import parse_with_exact_ticks
from notegram.readers.xml_numbers import parse_positive
from notegram.readers.xml_query import Query
from notegram.readers.xml_tree import Element, parse_xml
from notegram.readers.zip_container import extract_document

_MIN_VERSION, _MAX_VERSION = 2, 5
_META_TAGS = Query({"metaTag": "@name ."})


def parse_musescore(data: bytes, encoding: str | None = None) -> list[Score]:
    """Parse a MuseScore file, plain or compressed, into one score.

    Args:
        data: The file's content.
        encoding: The XML's encoding, or None to detect it.
    """
    document = extract_document(data, (".mscx",), encoding)
    root = parse_xml(document.data, ("museScore",), document.encoding)
    version = int(parse_positive(root.find_text("@version"), "the format version"))
    if version < _MIN_VERSION:
        raise ReadError("MuseScore 1 files are not supported: save it with MuseScore 2 or later")
    if version > _MAX_VERSION:
        raise ReadError(f"MuseScore format {version} is not supported: export it as MusicXML")
    # Part excerpts are nested `<Score>` elements, which are not read.
    if not (music := root.find("Score")) or not music.find("Staff"):
        raise ReadError("the MuseScore file contains no staves")
    score = parse_with_exact_ticks(partial(_read_music, music, version >= 3))
    _read_header(music, score)
    score.encoding = document.encoding
    score.warnings += document.warnings
    return [score]


def _read_music(music: Element, has_voices: bool, resolution: int) -> Score:
    warnings = WarningLog()
    parts = read_parts(music, warnings)
    elements = {index: staff for part in parts for index, staff in part.staves.items()}
    layout = Layout(list(elements.values()), has_voices, warnings)
    bars = compute_bars(layout, resolution, warnings)
    file_resolution = parse_positive(music.find_text("Division") or "480", "<Division>")
    times = compute_times(layout, bars.barlines, resolution, file_resolution, warnings)
    contexts = {index: PitchContext(bars.barlines, resolution, warnings) for index in elements}
    read_staff_elements(layout, times[0], list(contexts.values()), warnings)
    read_spanner_map(music, contexts, resolution, warnings)
    staves = _list_staves(parts, contexts)
    is_concert = music.find_text("Style/concertPitch") == "1"
    noteheads = read_noteheads(layout, warnings)
    rows, row_staves = build_note_rows(layout, noteheads, times, staves, is_concert, warnings)
    note_counts = np.bincount(row_staves, minlength=len(staves)).tolist()
    numbered_parts = list(enumerate(parts, 1))
    return Score(
        divisions=resolution,
        notes=rows.ravel(),
        bar_onsets=bars.barlines[:-1],
        bar_numbers=bars.numbers,
        pickup_gap=bars.pickup_gap,
        keys=select_majority_keys(
            (_is_transposing(staff), context.get_concert_keys(staff.instruments, is_concert))
            for staff, context in compress(zip(staves, contexts.values(), strict=True), note_counts)
        ),
        lyric_counts=_count_lyrics(layout, staves, note_counts),
        part_names={number: part.name for number, part in numbered_parts if part.name},
        part_programs={
            number: part.program for number, part in numbered_parts if part.program is not None
        },
        marks_tie_stops=has_voices,  # version 2 ends ties and slides with the same mark
        warnings=warnings.get_messages(),
    )


def _list_staves(parts: list[Part], contexts: dict[int, PitchContext]) -> list[Staff]:
    """An instrument change on any staff of a part applies to all its staves."""
    staves = []
    for number, part in enumerate(parts, 1):
        changes = [change for index in part.staves for change in contexts[index].instruments]
        instruments = [part.instrument, *sorted(changes)]
        staves += [Staff(number, instruments, contexts[index].ottavas) for index in part.staves]
    return staves


def _is_transposing(staff: Staff) -> bool:
    return any(pitch.get_fifths(instrument.interval) for instrument in staff.instruments)


def _count_lyrics(layout: Layout, staves: list[Staff], note_counts: list[int]) -> dict[int, int]:
    """Return the number of chords with a lyric by part number, ignoring staves without notes."""
    lyric_staves = layout.run_staves[layout.event_runs[layout.has_lyric.nonzero()[0]]]
    counts: Counter[int] = Counter()
    for index, count in enumerate(np.bincount(lyric_staves).tolist()):
        if count and note_counts[index]:
            counts[staves[index].part_number] += count
    return dict(counts)


def _read_header(music: Element, score: Score) -> None:
    nodes = _META_TAGS.select_children(music.document, np.array([music.node], np.int64)).nodes
    tags = dict(_META_TAGS.read_records(music.document, nodes).parse_each(_parse_meta_tag))
    title = tags.get("workTitle") or tags.get("movementTitle")
    score.title = title or _find_frame_text(music, "title")
    score.composer = tags.get("composer") or _find_frame_text(music, "composer")
    score.year = find_composition_year(tags.items())


@lru_cache(maxsize=256)
def _parse_meta_tag(record: bytes) -> tuple[str, str]:
    fields = _META_TAGS.parse_record(record)
    return fields.get_text("@name"), fields.get_text(".")


def _find_frame_text(music: Element, style: str) -> str | None:
    """Return the first text with the given `style` in the frame above the music."""
    staff = music.find("Staff")
    frame = staff and staff.find("VBox")
    for text in frame.find_all("Text") if frame else ():
        if text.find_text("style").lower() == style and (content := text.find("text")):
            return read_formatted_text(content) or None
    return None
