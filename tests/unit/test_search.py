from fractions import Fraction
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from notegram.errors import NotegramError
from notegram.ingest.tabulation import tabulate_pieces
from notegram.music.score import Tokens
from notegram.readers.formats import parse_file
from notegram.stages.patterns import parse_pattern
from notegram.stages.search import Search
from reference.units import group_gchords

MIDI_NUMBERS = {"C": 60, "D": 62, "E": 64}
NOTES = st.tuples(st.sampled_from("CDE"), st.sampled_from([1, 2]))
VOICES = st.lists(NOTES, min_size=1, max_size=12)
WORKS = st.lists(st.tuples(VOICES, VOICES), min_size=1, max_size=3)


def search_pieces(pieces, pattern, unit=None, **options):
    works, events = tabulate_pieces(pieces, range(len(pieces)))
    works = works.append_column("source", [["file"] * len(works)])
    works = works.append_column("work", [range(len(works))])
    search = Search(parse_pattern(pattern, unit), **options)
    return [row for batch in search.iterate_matches(works, events) for row in batch.to_pylist()]


def build_scores(works):
    def format_voice(number, notes):
        return f"V:{number}\n{' '.join(f'{name}{length}' for name, length in notes)}|]\n"

    tunes = (f"X:1\nM:none\nL:1/4\nK:C\n{format_voice(1, a)}{format_voice(2, b)}" for a, b in works)
    return parse_file("\n".join(tunes).encode(), "abc")


def add_onsets(voice):
    onset = 0
    for name, length in voice:
        yield onset, Fraction(length), f"{name}4"
        onset += length


def find_starts(tokens, pattern):
    return [i for i in range(len(tokens)) if tokens[i : i + len(pattern)] == pattern]


def get_intervals(names):
    return [MIDI_NUMBERS[second] - MIDI_NUMBERS[first] for first, second in pairwise(names)]


@given(WORKS, st.lists(st.sampled_from("CDE"), min_size=2, max_size=3))
def test_search_finds_melody_in_any_transposition(works, names):
    expected = [
        (work_index, part, list(add_onsets(voice))[start][0])
        for work_index, voices in enumerate(works)
        for part, voice in enumerate(voices, 1)
        for start in find_starts(get_intervals([name for name, _ in voice]), get_intervals(names))
    ]
    pattern = " ".join(f"{name}6" for name in names)
    matches = search_pieces(build_scores(works), pattern, melody="parts")
    assert [(row["work"], row["part"], row["onset"]) for row in matches] == expected


@given(WORKS, st.data())
def test_search_finds_gchords_and_notes_as_the_reference_defines_them(works, data):
    chords = [group_gchords([*add_onsets(a), *add_onsets(b)]) for a, b in works]
    for unit, sequences in {
        "gchords": [["&".join(chord) for chord in work] for work in chords],
        "ngca": [[note for chord in work for note in chord] for work in chords],
    }.items():
        start = data.draw(st.integers(0, len(sequences[0]) - 1))
        pattern = sequences[0][start : start + data.draw(st.integers(1, 3))]
        expected = [i for i, tokens in enumerate(sequences) for _ in find_starts(tokens, pattern)]
        matches = search_pieces(build_scores(works), " ".join(pattern), unit)
        assert [row["work"] for row in matches] == expected


TOKEN_LISTS = st.lists(
    st.sampled_from(["V7", "v7", "ii6", "(I)", "1.0:C4"]), min_size=1, max_size=9
)


@given(st.lists(TOKEN_LISTS, min_size=1, max_size=4), TOKEN_LISTS.map(lambda tokens: tokens[:2]))
def test_search_compares_tokens_exactly(sequences, pattern):
    expected = [
        (work_index, start + 1, " ".join(pattern))
        for work_index, tokens in enumerate(sequences)
        for start in find_starts(tokens, pattern)
    ]
    pieces = [Tokens(tokens=tokens) for tokens in sequences]
    matches = search_pieces(pieces, " ".join(pattern), "tokens")
    assert [(row["work"], row["note"], row["found"]) for row in matches] == expected


def test_search_returns_bars_and_untransposed_pitches_of_a_match():
    pieces = parse_file(b"X:1\nM:2/4\nL:1/4\nK:D\nD F | A d- | d c |]", "abc")
    [row] = search_pieces(pieces, "G3 C4 B3")
    assert (row["bar"], row["last_bar"], row["onset"], row["found"]) == (2, 3, 2, "A4 D5 C#5")


@pytest.mark.parametrize(("pattern", "expected"), [("the Rabbit", [2]), ("ra-bbi", [3, 6])])
def test_search_returns_word_numbers_for_words_and_fragments(pattern, expected):
    pieces = parse_file(b"Down the rabbit hole, a rabbi said.", "text")
    assert [row["note"] for row in search_pieces(pieces, pattern)] == expected


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (" ", "the pattern is empty"),
        ("C4", "at least 2 pitches"),
        ("C4 H4", "invalid pitch 'h4'"),
        ("+2 C4", "invalid interval 'c4'"),
        ("1/0:C4", "invalid note '1/0:c4'"),
    ],
)
def test_parse_pattern_raises_naming_the_invalid_item(pattern, message):
    with pytest.raises(NotegramError, match=message):
        parse_pattern(pattern)
