"""Ties, lines, bars and fingerprints, compared with reference implementations."""

from collections import Counter
from dataclasses import replace
from itertools import compress

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from notegram import limits
from notegram.corpus import schemas
from notegram.errors import ReadError
from notegram.ingest import tabulation
from notegram.music import pitch
from notegram.music.score import (
    GRACE,
    TIE_START,
    TIE_STOP,
    DeclaredKey,
    Degrees,
    Score,
    Text,
    Tokens,
)
from notegram.music.score_batch import batch_scores
from notegram.readers import formats
from notegram.readers.validation import validate_pieces
from score_factories import Note, get_event_rows, get_work_row, make_score

TIE_CONTINUE = TIE_START | TIE_STOP


def note_lists(
    durations=(1, 2, 3, 11), flags=(0, TIE_START, TIE_STOP, TIE_CONTINUE), pitches="C4 D-4 C#4 G4"
):
    """Return a strategy with small value ranges, so that unisons, ties and overlaps are common."""
    note = st.builds(
        Note,
        onset=st.integers(0, 9),
        duration=st.sampled_from(durations),
        pitch=st.sampled_from(pitches.split()),
        flags=st.sampled_from(flags),
        part=st.integers(1, 2),
        voice=st.integers(1, 2),
    )
    return st.lists(note, max_size=40)


SCORES = st.builds(
    make_score,
    note_lists(durations=(0, 1, 2, 5)),
    divisions=st.sampled_from([1, 3, 8]),
    keys=st.lists(
        st.builds(
            DeclaredKey,
            st.integers(0, 30),
            st.integers(-7, 7),
            st.sampled_from([None, "major", "minor", "dorian"]),
            st.booleans(),
        ),
        max_size=3,
    ),
    bar_onsets=st.sampled_from([(), (0, 2, 6), (0, 7, 99)]),
    bar_numbers=st.just((0, 1, 2)),
    lyric_counts=st.dictionaries(st.integers(1, 3), st.integers(1, 40)),
    marks_tie_stops=st.booleans(),
    spelled=st.booleans(),
).map(lambda score: replace(score, bar_numbers=score.bar_numbers[: len(score.bar_onsets)]))
PIECES = st.one_of(
    SCORES,
    SCORES.map(lambda score: replace(score, title="A title", year=1799)),
    st.builds(Degrees, steps=st.lists(st.integers(15, 35), max_size=4)),
    st.builds(Text, words=st.lists(st.sampled_from(["a", "über"]), max_size=4)),
)


def get_sounding_notes(piece):
    rows = [row for row in get_event_rows(piece) if row["sounding_duration"] is not None]
    return [(row["onset"], row["sounding_duration"], row["pitch"]) for row in rows]


def merge_ties_naively(notes, marks_stops):
    """Merge one tie at a time: first those within a voice, then any unrelated."""
    successors = {}
    for same_voice in (True, False):
        for i, start in enumerate(notes):
            for j, stop in enumerate(notes):
                if (
                    i not in successors
                    and j not in successors.values()
                    and start.flags & TIE_START
                    and (stop.flags & TIE_STOP or not marks_stops)
                    and (start.part, start.midi) == (stop.part, stop.midi)
                    and start.onset + start.duration == stop.onset
                    and (start.voice == stop.voice or not same_voice)
                ):
                    successors[i] = j

    def get_duration(i):
        return notes[i].duration + (get_duration(successors[i]) if i in successors else 0)

    attacks = [i for i in range(len(notes)) if i not in successors.values()]
    return Counter((notes[i].onset, get_duration(i), notes[i].pitch) for i in attacks)


@given(note_lists(), st.booleans())
def test_merge_ties_matches_reference(notes, marks_stops):
    notes.sort(key=lambda note: note.onset)
    actual = get_sounding_notes(make_score(notes, marks_tie_stops=marks_stops))
    assert Counter(actual) == merge_ties_naively(notes, marks_stops)


def test_merge_ties_gives_one_note_for_long_chain():
    chain = make_score([Note(onset, 1, "C4", TIE_CONTINUE) for onset in range(1000)])
    assert get_sounding_notes(chain) == [(0, 1000, "C4")]
    assert [row["tie"] for row in get_event_rows(chain)] == ["start", *["continue"] * 998, "stop"]
    assert (get_work_row(chain)["notes"], get_work_row(chain)["written_notes"]) == (1, 1000)


def test_merge_ties_merges_tied_grace_note_into_main_note():
    piece = make_score(
        [
            Note(0, 0, "E4", GRACE | TIE_START),
            Note(0, 2, "E4", TIE_CONTINUE),
            Note(2, 0, "E4", GRACE | TIE_STOP),
            Note(2, 0, "G4", GRACE | TIE_CONTINUE),
            Note(2, 1, "F4"),
        ]
    )
    assert get_sounding_notes(piece) == [(0, 2, "E4"), (2, 1, "F4"), (2, 0, "G4")]
    assert [row["pitch"] for row in get_event_rows(piece) if row["melody"]] == ["E4", "F4"]


@given(
    note_lists(durations=(0, 1, 2, 3, 11), pitches="C4 D4 E4 F4 G4 A4"), st.sets(st.integers(1, 3))
)
def test_top_lines_and_lead_line_match_reference(notes, lyric_parts):
    score = make_score(notes, lyric_counts=dict.fromkeys(lyric_parts, 9))
    (batch,) = batch_scores([score])
    rows = get_event_rows(score)
    timed = [row for row in rows if row["sounding_duration"]]

    def is_covered_by(row, other):
        if other["part"] != row["part"]:
            return False
        if other["onset"] == row["onset"]:
            return other["midi"] > row["midi"]
        end = other["onset"] + other["sounding_duration"]
        return other["onset"] < row["onset"] < end and other["midi"] >= row["midi"]

    def get_positions(selected_rows):
        return sorted((row["part"], row["onset"], row["midi"]) for row in selected_rows)

    expected = sorted(
        set(get_positions(r for r in timed if not any(is_covered_by(r, o) for o in timed)))
    )
    parts = {row["part"] for row in timed}
    lead_part = min(parts & lyric_parts or parts, default=None)
    assert get_positions(row for row in timed if row["top_line"]) == expected
    assert sum(row["top_line"] for row in rows) == len(expected)
    assert get_positions(row for row in compress(rows, batch.is_lead)) == [
        p for p in expected if p[0] == lead_part
    ]


@pytest.mark.parametrize(("spelled", "melody"), [(True, [67]), (False, [67, 65])])
def test_top_line_ignores_legato_overlap_only_when_unspelled(spelled, melody):
    piece = make_score([Note(0, 13, "G4"), Note(12, 12, "F4")], divisions=12, spelled=spelled)
    assert [row["midi"] for row in get_event_rows(piece) if row["top_line"]] == melody


def test_assign_bars_aligns_pickup_with_end_of_bar():
    notes = [Note(onset, 1, "C4") for onset in (0, 1, 3, 4)]
    piece = make_score(notes, bar_onsets=[0, 1, 4], bar_numbers=[0, 1, 2], pickup_gap=2)
    actual = [(row["bar"], row["bar_position"]) for row in get_event_rows(piece)]
    assert actual == [(0, 2), (1, 0), (1, 2), (2, 0)]


@given(st.lists(PIECES, max_size=6))
def test_tabulate_pieces_is_independent_of_batching(pieces):
    works, events = tabulation.tabulate_pieces(pieces, range(len(pieces)))
    assert (works.schema, events.schema) == (tabulation.WORKS, schemas.EVENTS)
    events.validate(full=True)
    separate_tables = [
        tabulation.tabulate_pieces([piece], [number]) for number, piece in enumerate(pieces)
    ]
    assert works.to_pylist() == [row for table, _ in separate_tables for row in table.to_pylist()]
    assert events.to_pylist() == [row for _, table in separate_tables for row in table.to_pylist()]


def test_tabulate_pieces_splits_batch_when_total_ticks_overflow():
    large_onset = 2**51
    pieces = [make_score([Note(large_onset, 1, "D4"), Note(0, 1, "C4")]) for _ in range(9)]
    _, events = tabulation.tabulate_pieces(validate_pieces(pieces), range(9))
    assert events["onset"].to_pylist() == [0, large_onset] * 9
    assert events["work_id"].to_pylist() == sorted([*range(9)] * 2)


@given(note_lists(flags=(0,)), note_lists(flags=(0,)), st.integers(1, 7))
def test_fingerprints_are_equal_if_and_only_if_notes_are_equal(original, unrelated, scale):
    def count_notes(notes):
        first = min((note.onset for note in notes), default=0)
        return Counter((note.onset - first, note.duration, note.midi) for note in notes)

    def get_fingerprint(notes, **fields):
        return get_work_row(make_score(notes, **fields))["fingerprint"]

    # In other parts, with finer divisions, after a rest, and each note as two tied halves.
    halves = [
        note._replace(
            onset=(2 * note.onset + 5 + half * note.duration) * scale,
            duration=note.duration * scale,
            flags=TIE_STOP if half else TIE_START,
            part=len(original) - index,
        )
        for index, note in enumerate(original)
        for half in (0, 1)
    ]
    assert get_fingerprint(halves, divisions=2 * scale) == get_fingerprint(original)
    for other in (unrelated, original[1:], original + original[:1]):
        assert (get_fingerprint(other) == get_fingerprint(original)) == (
            count_notes(other) == count_notes(original)
        )


def test_tabulate_pieces_marks_all_steps_and_words_as_melody():
    pieces = [Degrees(steps=[22, 26], mode="minor", variant="b"), Score(), Text(words=["hey"])]
    works, events = tabulation.tabulate_pieces(pieces, [7, 8, 9])
    assert works.select(["kind", "notes", "mode", "variant"]).to_pydict() == {
        "kind": ["degrees", "score", "text"],
        "notes": [2, 0, 1],
        "mode": ["minor", None, None],
        "variant": ["b", None, None],
    }
    assert events.select(["work_id", "note", "step", "word", "mode", "melody"]).to_pydict() == {
        "work_id": [7, 7, 9],
        "note": [1, 2, 1],
        "step": [22, 26, None],
        "word": [None, None, "hey"],
        "mode": ["minor", "minor", None],
        "melody": [True, True, True],
    }


def test_tabulate_pieces_stores_tokens_unchanged():
    pieces = [Tokens(tokens=["V7", "ii 6"]), Tokens(tokens=["V7 ii", "6"])]
    works, events = tabulation.tabulate_pieces(pieces, [0, 1])
    assert works["kind"].to_pylist() == ["tokens", "tokens"]
    assert len(works["fingerprint"].unique()) == 2
    assert events["word"].to_pylist() == ["V7", "ii 6", "V7 ii", "6"]


def test_tabulate_pieces_preserves_name_of_every_valid_pitch():
    codes = [
        pitch.encode_pitch(letter, alter, octave)
        for octave in range(-2, 12)
        for letter in range(7)
        for alter in range(-7, 8)
    ]
    fields = [n for onset, code in enumerate(codes) for n in (1, 1, onset, 1, code, code, 0)]
    _, events = tabulation.tabulate_pieces(validate_pieces([Score(notes=fields)]), [0])
    assert events["pitch"].cast(pa.string()).to_pylist() == [
        pitch.format_pitch(code) for code in codes
    ]
    assert events["midi"].to_pylist() == [pitch.get_midi_number(code) for code in codes]


@pytest.mark.parametrize(
    ("piece", "cause"),
    [
        (make_score([Note(2**53, 1, "C4")]), "too long"),
        (make_score([Note(0, 2**70, "C4")]), "too long"),
        (make_score([Note(0, 1, "C4")], divisions=2**64), "too finely"),
        (make_score([Note(-1, 1, "C4")]), "negative"),
        (make_score([Note(0, 1, "C12")]), "outside octaves"),
        (make_score([Note(0, 1, "C########4")]), "sharps or flats"),
        (make_score([Note(0, 1, "C4", part=40_000)]), "parts or voices"),
        (make_score([], bar_onsets=[0], bar_numbers=[2**31]), "bar number"),
        (make_score([], bar_onsets=[0, 2**64], bar_numbers=[1, 2]), "too long"),
        (make_score([], keys=[DeclaredKey(0, 99)]), "key signature"),
        (Degrees(steps=[40_000]), "scale step"),
        (Text(words=range(limits.MAX_NOTES + 1)), "5,000,000 words"),
    ],
)
def test_validate_pieces_rejects_only_work_that_exceeds_limit(piece, cause):
    with pytest.raises(ReadError, match=cause):
        validate_pieces([replace(piece)])
    invalid, valid = validate_pieces([piece, make_score([Note(0, 1, "C4")])])
    assert cause in invalid.error
    assert valid.error is None


def test_tabulate_pieces_normalizes_white_space_and_accents_in_names():
    work = get_work_row(make_score([], title=" ", composer="Gabriel\u00a0 Faure\u0301"))
    assert (work["title"], work["composer"]) == (None, "Gabriel Faur\u00e9")


def test_parse_file_rejects_empty_and_oversized_files(monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 3)
    with pytest.raises(ReadError, match="empty"):
        formats.parse_file(b"", "abc")
    with pytest.raises(ReadError, match="larger than the limit"):
        formats.parse_file(b"X:1\n", "abc")
