"""Builds small MusicXML and MuseScore documents, and formats the scores parsed from them."""

import io
import re
import zipfile
from fractions import Fraction

import numpy as np

from notegram.music import pitch
from notegram.music.score import NOTE_FIELDS
from notegram.readers import musicxml


def build_element(name, /, *content, **attributes):
    """`build_element("a_b", 1, c=2)` returns `<a-b c="2">1</a-b>`."""
    name = name.replace("_", "-")
    pairs = "".join(f' {key.replace("_", "-")}="{value}"' for key, value in attributes.items())
    return f"<{name}{pairs}>{''.join(map(str, content))}</{name}>"


def build_elements(**children):
    return "".join(build_element(name, content) for name, content in children.items())


def build_note(name, duration, *extra_content, **children):
    """Return a MusicXML note for a `name` such as `F#4`, or a rest for `r`."""
    if name == "r":
        return build_element(
            "note", "<rest/>", build_elements(duration=duration, **children), *extra_content
        )
    step, accidentals, octave = re.fullmatch(r"([A-G])([#-]*)(\d)", name).groups()
    spelled = build_elements(
        step=step, alter=accidentals.count("#") - accidentals.count("-"), octave=octave
    )
    return build_element(
        "note", build_elements(pitch=spelled, duration=duration, **children), *extra_content
    )


def build_attributes(*extra_content, divisions=1, time="4/4"):
    beats, beat_type = time.split("/")
    signature = build_elements(beats=beats, beat_type=beat_type)
    return build_element(
        "attributes", build_elements(divisions=divisions, time=signature), *extra_content
    )


def build_partwise(*parts, header=""):
    """Return a document; each of `parts` lists the contents of its bars."""
    bodies = [
        build_element(
            "part",
            *(build_element("measure", bar, number=n) for n, bar in enumerate(bars, 1)),
            id=f"P{i}",
        )
        for i, bars in enumerate(parts)
    ]
    return build_element("score_partwise", header, *bodies).encode()


def build_zip(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def get_column(score, field):
    return np.reshape(score.notes, (-1, len(NOTE_FIELDS)))[:, NOTE_FIELDS.index(field)].tolist()


def convert_to_quarters(score, ticks):
    return [Fraction(tick, score.divisions) for tick in ticks]


def format_pitches(score, reading="sounding"):
    return " ".join(map(pitch.format_pitch, get_column(score, reading)))


def format_onsets(score):
    return " ".join(map(str, convert_to_quarters(score, get_column(score, "onset"))))


def format_durations(score):
    return " ".join(map(str, convert_to_quarters(score, get_column(score, "duration"))))


def get_keys(score):
    return [(Fraction(key.onset, score.divisions), *key[1:]) for key in score.keys]


def parse_parts(*parts, header=""):
    (score,) = musicxml.parse_musicxml(build_partwise(*parts, header=header))
    return score


def build_backup(duration):
    return build_element("backup", build_elements(duration=duration))


def build_forward(duration):
    return build_element("forward", build_elements(duration=duration))


def build_tuplet_note(name, duration, actual, normal, type):
    ratio = build_elements(actual_notes=actual, normal_notes=normal)
    return build_note(name, duration, type=type, time_modification=ratio)


def build_key(fifths, **mode):
    return build_element("key", build_elements(fifths=fifths, **mode))
