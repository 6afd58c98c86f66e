"""MusicXML durations, jumps, bar lengths and local metres. Notes are in file order."""

import pytest

from notegram.readers import musicxml
from xml_scores import (
    build_attributes,
    build_backup,
    build_element,
    build_elements,
    build_forward,
    build_note,
    build_partwise,
    build_tuplet_note,
    convert_to_quarters,
    format_durations,
    format_onsets,
    get_column,
    parse_parts,
)

SEPTUPLET = (
    build_attributes(divisions=480, time="2/4") + build_tuplet_note("C5", 69, 7, 4, "16th") * 7
)


@pytest.mark.parametrize(
    ("jumps", "onset"),
    [
        (build_backup(483), "0"),  # by the sum of the rounded durations
        (build_backup(480), "0"),  # by the true distance
        (build_backup(3), "1"),  # to make up for the rounding
        (build_backup(138), "5/7"),
        (build_backup(137), "5/7"),
        (build_backup(137) + build_forward(137), "1"),
        (build_note("r", 480) + build_backup(963) + build_forward(240), "1/2"),
        (build_note("r", 480) + build_backup(960) + build_forward(240), "1/2"),
    ],
)
def test_jump_resolves_to_exact_time_after_rounded_tuplet(jumps, onset):
    assert (
        format_onsets(parse_parts([SEPTUPLET + jumps + build_note("C4", 240)])).split()[-1] == onset
    )


def test_tuplet_is_even_when_last_note_has_all_rounding_error():
    notes = build_tuplet_note("C5", 68, 7, 4, "16th") * 6 + build_tuplet_note(
        "C5", 72, 7, 4, "16th"
    )
    assert format_durations(parse_parts([build_attributes(divisions=480) + notes])) == " ".join(
        ["1/7"] * 7
    )


def test_dotted_note_uses_notated_value_when_divisions_are_too_coarse():
    bar = build_attributes(time="6/8") + build_note("C4", 2, "<dot/>", type="quarter") * 2
    assert format_onsets(parse_parts([bar, build_note("D4", 3)])) == "0 3/2 3"


def test_duration_overrides_notated_value_when_not_rounded():
    unmarked_triplet = build_note("C4", 1, type="eighth")
    assert (
        format_durations(parse_parts([build_attributes(divisions=3) + unmarked_triplet])) == "1/3"
    )
    assert (
        format_durations(
            parse_parts(
                [build_attributes(divisions=6) + build_tuplet_note("C4", 3, 3, 2, "eighth")]
            )
        )
        == "1/2"
    )


def test_tuplet_onsets_are_exact_for_unusual_ratios():
    notes = (
        build_tuplet_note("C4", 11, 13, 8, "32nd")
        + build_tuplet_note("D4", 13, 11, 8, "32nd")
        + build_note("E4", 1)
    )
    assert format_onsets(parse_parts([build_attributes(divisions=143) + notes])) == "0 1/13 24/143"


def test_chord_note_keeps_duration_and_inherits_voice():
    direction = build_element(
        "direction", build_element("direction_type", build_elements(words="dolce"))
    )
    chord = build_note("E2", 3, voice=3) + direction + build_note("B2", 2, "<chord/>")
    score = parse_parts([build_attributes() + chord + build_note("C3", 1, voice="tenor")])
    assert (format_onsets(score), format_durations(score)) == ("0 0 3", "3 2 1")
    assert get_column(score, "voice") == [3, 3, 4]


def test_parts_stay_aligned_when_one_bar_is_short():
    full = [build_attributes() + build_note("C5", 4), build_note("D5", 4)]
    assert (
        format_onsets(
            parse_parts(full, [build_attributes() + build_note("C3", 3), build_note("D3", 4)])
        )
        == "0 4 0 4"
    )


def test_overfull_bar_is_lengthened_by_notes_but_not_by_breve_rest():
    full = [build_attributes() + build_note("C5", 4), build_note("D5", 4)]
    resting = parse_parts(
        full, [build_attributes() + build_note("r", 8, type="breve"), build_note("D3", 4)]
    )
    assert (format_onsets(resting), resting.warnings) == ("0 4 4", [])
    overfull = parse_parts(full, [build_attributes() + build_note("C3", 5), build_note("D3", 4)])
    assert format_onsets(overfull) == "0 5 0 5"
    assert "overfull" in overfull.warnings[0]


def test_empty_bar_has_length_of_time_signature():
    assert (
        format_onsets(
            parse_parts([build_attributes(divisions=2, time="3+2/8"), "", build_note("C4", 5)])
        )
        == "5"
    )


def test_direction_offset_does_not_lengthen_bar():
    late = build_element(
        "direction",
        build_element("direction_type", build_elements(words="fine")),
        build_elements(offset=2),
    )
    assert (
        format_onsets(
            parse_parts([build_attributes() + build_note("C4", 4) + late, build_note("D4", 4)])
        )
        == "0 4"
    )


def test_backup_is_clamped_to_barline():
    score = parse_parts(
        [
            build_attributes() + build_note("C4", 4),
            build_note("D4", 4) + build_backup(6) + build_note("E4", 4),
        ]
    )
    assert format_onsets(score) == "0 4 4"
    assert "<backup>" in score.warnings[0]


IN_SIX_EIGHT = [
    build_attributes(divisions=2, time="6/8") + build_note("C3", 1) * 6,
    build_note("C3", 6),
]


QUARTER = build_note("C5", 2, type="quarter")


IN_TWO_FOUR = [build_attributes(divisions=2, time="2/4") + QUARTER * 2, QUARTER * 2]


def test_part_with_local_metre_is_stretched_to_shared_barlines():
    score = parse_parts(IN_TWO_FOUR, IN_SIX_EIGHT)
    assert format_onsets(score) == "0 3/2 3 9/2 0 1/2 1 3/2 2 5/2 3"
    assert "local metre" in score.warnings[0]


def test_backup_in_stretched_part_resolves_to_stretched_time():
    bar = QUARTER * 2 + build_backup(4) + QUARTER + build_backup(2) + build_forward(2) + QUARTER
    part = [build_attributes(divisions=2, time="2/4") + bar, QUARTER * 2]
    assert format_onsets(parse_parts(part, IN_SIX_EIGHT)).startswith("0 3/2 0 3/2 3 9/2 0 ")


def test_non_controlling_bars_are_not_stretched():
    document = build_partwise(IN_TWO_FOUR, IN_SIX_EIGHT)
    (score,) = musicxml.parse_musicxml(
        document.replace(b"<measure", b'<measure non-controlling="yes"', 2)
    )
    assert format_onsets(score) == "0 1 2 3 0 1/2 1 3/2 2 5/2 3"


def test_part_is_not_stretched_when_only_its_time_signature_differs():
    wrong_signature = [build_attributes(divisions=2, time="2/4") + QUARTER * 3, QUARTER * 3]
    assert format_onsets(parse_parts(wrong_signature, IN_SIX_EIGHT)).startswith("0 1 2 3 4 5 0 ")


def build_staff_metres(divisions, *metres):
    signatures = [
        build_element("time", build_elements(beats=beats, beat_type=beat_type), number=staff)
        for staff, (beats, beat_type) in enumerate(metres, 1)
    ]
    return build_element("attributes", build_elements(divisions=divisions), *signatures)


def test_staff_with_durations_in_its_local_metre_is_stretched():
    upper = build_note("C5", 1, staff=1) * 6
    lower = build_note("C3", 2, staff=2) * 2 + build_backup(4) + build_forward(2)
    bar = upper + build_backup(6) + lower + build_note("E3", 2, staff=2)
    score = parse_parts([build_staff_metres(2, (6, 8), (2, 4)) + bar, bar])
    assert format_onsets(score).startswith("0 1/2 1 3/2 2 5/2 0 3/2 3/2 3 ")
    assert format_durations(score).endswith("1/2 3/2 3/2 3/2")
    assert (score.pickup_gap, len(score.warnings)) == (0, 1)


@pytest.mark.parametrize("metres", [((18, 16), (3, 4)), ((3, 4), (18, 16))])
def test_staff_metre_that_matches_durations_defines_bar(metres):
    bar = build_note("C5", 1, staff=1) * 18 + build_backup(18) + build_note("C3", 18, staff=2)
    score = parse_parts([build_staff_metres(6, *metres) + bar, "", bar])
    assert convert_to_quarters(score, [*score.bar_onsets, score.pickup_gap]) == [0, 3, 6, 0]
    assert (format_durations(score).split()[-2:], score.warnings) == (["1/6", "3"], [])


@pytest.mark.parametrize("forward_after", [0, 1, 3, 6])
@pytest.mark.parametrize("distance", [1, 2, 5])
def test_tiny_forward_in_rounded_tuplet_moves_no_onset(forward_after, distance):
    notes = [build_tuplet_note("C5", 68, 7, 4, "16th")] * 7
    notes.insert(forward_after, build_forward(distance))
    bar = build_attributes(divisions=480, time="2/4") + "".join(notes) + build_note("D5", 480)
    assert format_onsets(parse_parts([bar])) == "0 1/7 2/7 3/7 4/7 5/7 6/7 1"


@pytest.mark.parametrize(
    ("content", "next_onset"),
    [
        (build_note("C4", 32) + build_note("r", 1), "2"),
        (build_note("C4", 32) + build_note("r", 14), "2"),
        (build_note("C4", 32) + build_forward(8), "2"),
        (build_note("C4", 34), "2"),  # a note overhangs by a 32nd
        (build_note("C4", 31.5), "2"),  # short by a 128th
        (build_note("C4", 80) + build_note("r", 1), "5"),  # a padded cadenza
        (build_note("C4", 32) + build_note("r", 16), "3"),  # a whole extra beat is notated
        (build_note("C4", 40), "5/2"),
        (build_note("C4", 30), "15/8"),
    ],
)
def test_bar_length_ignores_only_overhang_and_rounding(content, next_onset):
    bars = [build_attributes(divisions=16, time="2/4") + content, build_note("D4", 32)]
    assert format_onsets(parse_parts(bars)) == f"0 {next_onset}"
