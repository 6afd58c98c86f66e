import random
from dataclasses import replace
from itertools import combinations

import pytest

from corpus_factories import make_chunk_sized_tunes, make_midi_file, make_musicxml, write_files
from notegram.commands.duplicates import ensure_duplicate_groups, list_duplicates
from notegram.commands.ingest import ingest
from notegram.config import IngestConfig
from notegram.errors import NotegramError

WHITE_KEYS = [60, 62, 64, 65, 67, 69, 71, 72]


def make_melody(seed, length=120):
    return random.Random(seed).choices(WHITE_KEYS, k=length)


@pytest.fixture
def run_ingest(engine, tmp_path):
    def run_ingest(files, **options):
        source = write_files(tmp_path / "in", files)
        return ingest(engine, [str(source)], str(tmp_path / "corpus"), IngestConfig(**options))

    return run_ingest


def get_groups(engine, corpus, column="source"):
    groups = {}
    for row in list_duplicates(engine, corpus).to_pylist():
        groups.setdefault(row["duplicate_group"], set()).add(row[column])
    return list(groups.values())


def test_ingest_groups_transposed_reencoded_edited_and_truncated_copies(engine, run_ingest):
    melody = make_melody(0)
    edited = [pitch + (index % 40 == 20) for index, pitch in enumerate(melody)]
    copies = {
        "edited.mid": make_midi_file(edited),
        "longest.xml": make_musicxml([*melody, 60]),
        "transposed.mid": make_midi_file([pitch + 3 for pitch in melody]),
        "truncated.xml": make_musicxml(melody[:70]),
    }
    corpus = run_ingest(copies | {f"z{n}.xml": make_musicxml(make_melody(n)) for n in range(1, 9)})
    assert get_groups(engine, corpus) == [set(copies)]
    assert (corpus.duplicate_count, corpus.near_duplicate_count) == (0, 3)
    works = corpus.read_table("works", 0)
    fingerprints = works["fingerprint"].to_pylist()
    expected_keys = [fingerprints[1]] * 4 + fingerprints[4:]
    assert corpus.read_duplicate_keys(0, works).to_pylist() == expected_keys
    similarities = {
        row["source"]: row["similarity"] for row in list_duplicates(engine, corpus).to_pylist()
    }
    assert similarities["longest.xml"] == 1
    assert similarities["truncated.xml"] == pytest.approx(62 / 113, abs=0.15)


def test_ingest_groups_same_lead_line_with_different_accompaniment(engine, run_ingest):
    def make_song(melody_seed, bass_seed):
        melody = " ".join(random.Random(melody_seed).choices(["c4", "d4", "e4", "f4", "g4"], k=60))
        bass = " ".join(random.Random(bass_seed).choices(["C,", "D,", "E,", "F,", "G,"], k=240))
        return f"X:1\nL:1/16\nK:C\nV:1\n{melody}|\nV:2\n{bass}|\n"

    corpus = run_ingest(
        {"a.abc": make_song(1, 2), "b.abc": make_song(1, 3), "c.abc": make_song(4, 5)}
    )
    assert get_groups(engine, corpus) == [{"a.abc", "b.abc"}]


def test_ingest_groups_short_or_monotonous_works_only_when_equal(engine, run_ingest):
    melodies = {"a": [60, 62, 64], "b": [60, 62, 64], "c": [65, 67, 69], "d": [60] * 50}
    melodies |= {"e": [62] * 60, "empty": [], "empty too": []}
    corpus = run_ingest({f"{name}.xml": make_musicxml(notes) for name, notes in melodies.items()})
    assert get_groups(engine, corpus) == [{"a.xml", "b.xml"}]


def test_ingest_does_not_group_random_sequences_over_two_tokens(engine, run_ingest):
    lines = [" ".join(random.Random(seed).choices(["I", "V"], k=2000)) for seed in range(20)]
    corpus = run_ingest({"a.txt": "\n".join([*lines, f"IV {lines[0]}"])}, format="tokens")
    assert get_groups(engine, corpus, "work") == [{1, 21}]


def test_incremental_ingest_updates_groups_across_chunks(engine, run_ingest, tmp_path):
    files = make_chunk_sized_tunes(3)
    assert get_groups(engine, run_ingest(files)) == []
    corpus = run_ingest({"09.abc": files["00.abc"].replace("|]", " C|]")})
    assert get_groups(engine, corpus) == [{"00.abc", "09.abc"}]
    recomputed = ensure_duplicate_groups(engine, replace(corpus, near_duplicate_count=None))
    assert recomputed.read_duplicates(3) == corpus.read_duplicates()[1:]

    (tmp_path / "in/00.abc").unlink()
    assert get_groups(engine, run_ingest({})) == []
    assert not (tmp_path / "corpus/duplicates").exists()


def test_ingest_repairs_duplicates_table(engine, run_ingest, tmp_path):
    corpus = run_ingest(dict.fromkeys(["a.xml", "b.xml"], make_musicxml(make_melody(0))))
    (tmp_path / "corpus" / corpus.get_duplicates_path()).write_bytes(b"PAR1")
    with pytest.raises(NotegramError, match="truncated or corrupt"):
        get_groups(engine, corpus)
    assert get_groups(engine, run_ingest({})) == [{"a.xml", "b.xml"}]


def test_ingest_groups_revisions_of_pop_songs(engine, data, tmp_path):
    corpus = ingest(engine, [str(data / "pop/versions.zip")], str(tmp_path))
    works = (corpus.read_table("works", index) for index in range(len(corpus.chunks)))
    sources = sorted(source for table in works for source in table["source"].to_pylist())
    # The data set has one song under two numbers.
    songs = {source: source[:3].replace("018", "017") for source in sources}
    expected = {(a, b) for a, b in combinations(sources, 2) if songs[a] == songs[b]}
    found = {
        pair for group in get_groups(engine, corpus) for pair in combinations(sorted(group), 2)
    }
    assert len(found & expected) >= max(0.9 * len(expected), 0.98 * len(found))
