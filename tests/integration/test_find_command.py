from itertools import pairwise

import pytest

from corpus_factories import make_abc_tune, make_midi_pitches, write_files
from notegram import config
from notegram.commands.find import find_matches
from notegram.commands.ingest import ingest
from notegram.errors import NotegramError
from notegram.stages import search

FILES = {f"{seed}.abc": make_abc_tune(seed) for seed in range(6)} | {"copy.abc": make_abc_tune(0)}


@pytest.fixture(scope="module")
def corpus(engine, tmp_path_factory):
    directory = tmp_path_factory.mktemp("tunes")
    return ingest(engine, [str(write_files(directory / "in", FILES))], str(directory / "corpus"))


def test_find_matches_returns_rows_in_corpus_order_across_batches(engine, corpus, monkeypatch):
    monkeypatch.setattr(search, "_TOKEN_BATCH_SIZE", 4)
    expected = [
        (f"{seed}.abc", note_number)
        for seed in range(6)
        for note_number, (first, second) in enumerate(pairwise(make_midi_pitches(seed)), 1)
        if second - first == 2
    ]
    with find_matches(engine, corpus, "+2", config.Find(distinct=True)) as matches:
        rows = matches.reader.read_all().to_pylist()
    assert [(row["source"], row["note"]) for row in rows] == expected
    assert matches.format_summary() == (
        f"{len(expected)} occurrences of the intervals +2,"
        f" in {len(dict(expected))} of the 6 works searched."
    )


def test_find_matches_returns_empty_table_when_nothing_matches(engine, corpus):
    with find_matches(engine, corpus, "+99", config.Find()) as matches:
        assert matches.reader.read_all() == search.MATCH_SCHEMA.empty_table()
    assert (matches.match_count, matches.work_count, matches.searched_work_count) == (0, 0, 7)


@pytest.mark.parametrize(
    ("pattern", "options", "message"),
    [
        ("white rabbit", {}, "the words white rabbit, and the corpus has no texts"),
        ("+2 +2", {"written": True}, "--written applies to"),
        ("1.0:C4", {"melody": "parts"}, "--melody applies to"),
        ("1.0:C4", {"part": "1"}, "--part applies to"),
    ],
)
def test_find_matches_raises_when_pattern_is_inapplicable(corpus, pattern, options, message):
    with (
        pytest.raises(NotegramError, match=message),
        find_matches(None, corpus, pattern, config.Find(**options)),
    ):
        pass


def test_find_matches_searches_only_the_requested_part(engine, tmp_path):
    duet = "X:1\nL:1/4\nK:C\nV:1\nc d e c|]\nV:2\nC E C D|]\n"
    sources = write_files(tmp_path / "in", {"duet.abc": duet, "solo.abc": make_abc_tune(0)})
    corpus = ingest(engine, [str(sources)], str(tmp_path / "corpus"))
    with find_matches(engine, corpus, "+2", config.Find(part="2")) as matches:
        assert matches.reader.read_all()["found"].to_pylist() == ["C4 D4"]
    assert matches.format_summary().endswith("Left out: 1 work without the requested part.")
    with (
        pytest.raises(NotegramError, match="no work has a part that matches --part 'Tuba'"),
        find_matches(engine, corpus, "+2", config.Find(part="Tuba")),
    ):
        pass
