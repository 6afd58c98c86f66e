"""Reads the metadata of a MusicXML document: title, composer, year, parts and software."""

import re

from notegram.music.score import Score
from notegram.readers.notation import find_composition_year, parse_midi_program
from notegram.readers.xml_tree import Element

_MUSESCORE_VERSION = re.compile(r"MuseScore\D{0,20}(\d{1,3})\.(\d{1,3})", re.ASCII)
_FIRST_MUSESCORE_WITH_SILENT_CUES = (3, 5)


def exports_small_notes_as_cues(root: Element) -> bool:
    """Return whether the software that wrote `root` marked every small note as `<cue/>`."""
    for software in root.find_all("identification/encoding/software"):
        if version := _MUSESCORE_VERSION.match(software.text):
            return (int(version[1]), int(version[2])) < _FIRST_MUSESCORE_WITH_SILENT_CUES
    return False


def read_header(root: Element, part_ids: list[str], score: Score) -> None:
    """Set the metadata of `score` from `root`, whose parts have the ids `part_ids`."""
    score.title = (
        root.find_text("work/work-title")
        or root.find_text("movement-title")
        or _find_credit(root, "title")
    )
    score.composer = _find_composer(root) or _find_credit(root, "composer")
    fields = root.find_all("identification/miscellaneous/miscellaneous-field")
    score.year = find_composition_year((field.find_text("@name"), field.text) for field in fields)
    definitions = {part.find_text("@id"): part for part in root.find_all("part-list/score-part")}
    for number, part_id in enumerate(part_ids, 1):
        if part := definitions.get(part_id):
            if name := part.find_text("part-name") or part.find_text(
                "score-instrument/instrument-name"
            ):
                score.part_names[number] = name
            program = parse_midi_program(part.find_text("midi-instrument/midi-program"), base=1)
            if program is not None:
                score.part_programs[number] = program


def _find_composer(root: Element) -> str:
    for creator in root.find_all("identification/creator"):
        if creator.find_text("@type").lower() == "composer":
            return creator.text
    return ""


def _find_credit(root: Element, credit_type: str) -> str | None:
    """Return the first printed text of type `credit_type`."""
    for credit in root.find_all("credit"):
        is_match = any(element.text == credit_type for element in credit.find_all("credit-type"))
        if is_match and (words := credit.find("credit-words")):
            return words.text or None
    return None
