"""An invalid value in MusicXML affects one element and gives a warning."""

import re
import zipfile

import pytest

from notegram.readers import musicxml
from xml_scores import (
    build_attributes,
    build_backup,
    build_forward,
    build_key,
    build_note,
    format_durations,
    format_onsets,
    format_pitches,
    get_column,
    parse_parts,
)


@pytest.mark.parametrize("duration", ["", "long", -1, 10**14])
def test_note_uses_notated_value_when_duration_is_invalid(duration):
    bar = build_attributes() + build_note("C4", duration, "<dot/>", type="half")
    score = parse_parts([bar + build_note("D4", 1)])
    assert format_durations(score) == "3 1"
    assert score.warnings[0].endswith("the notated value was used (first in part 1, bar 1)")


@pytest.mark.parametrize("distance", [48, 35])  # the notated sum and the stored sum
def test_backup_returns_to_bar_start_after_negative_duration(distance):
    voice = build_note("C4", 36) + build_note("D4", -1, type="quarter")
    bar = build_attributes(divisions=12) + voice + build_backup(distance) + build_note("E3", 48)
    assert format_onsets(parse_parts([bar, build_note("F3", 48)])) == "0 3 0 4"


F4 = build_note("F4", 1)


@pytest.mark.parametrize(
    ("defect", "pitches", "cause"),
    [
        (build_note("F4", "long"), "", "<duration> is 'long', not a number"),
        (build_note("F4", -1), "", "<duration> is -1, which is negative"),
        (F4.replace(">F<", ">H<"), "", "<step> is 'H'"),
        (F4.replace(">4<", ">40<"), "", "<octave> is 40"),
        (F4.replace(">0<", ">9<"), "", "<alter> is 9"),
        (build_note("F4", 1, staff="upper"), "F4 ", "a staff number is 'upper'"),
        (build_forward("x"), "", "<duration> is 'x'"),
        (F4 + build_backup(""), "F4 ", "<duration> is missing"),
        (build_attributes(build_key(99)) + F4, "F4 ", "<fifths> is 99"),
        (build_attributes(time="4/0") + F4, "F4 ", "<beat-type> is 0"),
        (build_attributes("<transpose><chromatic>x</chromatic></transpose>") + F4, "F4 ", "<chr"),
    ],
)
def test_invalid_value_gives_warning_and_keeps_later_bars_in_time(defect, pitches, cause):
    bars = [build_attributes() + build_note("C4", 4), build_note("D4", 3) + defect]
    score = parse_parts([*bars, build_note("E4", 4)])
    assert format_pitches(score) == f"C4 D4 {pitches}E4"
    assert format_onsets(score).endswith(" 8")
    (warning,) = score.warnings
    assert warning.startswith(cause)
    assert warning.endswith("(first in part 1, bar 2)")


def test_notes_use_notated_values_when_divisions_are_invalid():
    voice = build_note("C4", 1, type="half") * 2
    score = parse_parts([build_attributes(divisions=0) + voice + build_backup(2) + voice])
    assert format_onsets(score) == "0 2 0 2"


def test_defect_warnings_are_limited_in_number():
    notes = "".join(build_note("C4", -index, type="quarter") for index in range(1, 50))
    warnings = parse_parts([build_attributes() + notes]).warnings
    assert warnings[5:] == ["the file has more than 5 different invalid values"]


def test_real_old_exports_keep_visible_notes_and_stay_on_beat_grid(data):
    off_grid_names = []
    with zipfile.ZipFile(data / "old-exports.zip") as archive:
        for name in archive.namelist():
            document = archive.read(name)
            (score,) = musicxml.parse_musicxml(document)
            notes = re.findall(rb"<note\b.*?</note>", document, re.DOTALL)
            visible_count = sum(
                b"<pitch>" in note and b'print-object="no"' not in note.partition(b">")[0]
                for note in notes
            )
            assert len(get_column(score, "onset")) >= 0.99 * visible_count > 0, name
            if (score.pickup_gap + score.bar_onsets[-1]) * 2 % score.divisions:
                off_grid_names.append(name)
    assert len(off_grid_names) <= 1
