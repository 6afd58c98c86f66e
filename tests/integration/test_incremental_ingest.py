"""Updating an existing corpus: what is read again, what is kept, and what is refused."""

import json
import os
import shutil

import pytest

from corpus_factories import (
    make_abc_tune,
    make_chunk_sized_tunes,
    make_midi_file,
    make_midi_pitches,
    make_tar_archive,
    read_corpus_table,
    read_corpus_tables,
    read_csv_rows,
    read_published_files,
    write_files,
)
from notegram import config
from notegram.commands import entropy
from notegram.commands.ingest import ingest, resolve_corpus
from notegram.commands.status import get_corpus_status
from notegram.config import IngestConfig
from notegram.errors import NotegramError
from notegram.ingest import planner, reading
from notegram.ingest.staging import StagingArea


@pytest.fixture
def corpus_directory(tmp_path):
    return tmp_path / "corpus"


@pytest.fixture
def run_ingest(engine, corpus_directory):
    def run_ingest(*sources, output_directory=corpus_directory, **options):
        return ingest(engine, [*map(str, sources)], str(output_directory), IngestConfig(**options))

    return run_ingest


@pytest.fixture
def songs(tmp_path):
    return write_files(tmp_path / "songs", {f"0{n}.abc": make_abc_tune(n) for n in range(3)})


@pytest.fixture
def hymns(tmp_path):
    return write_files(tmp_path / "hymns", {f"0{n}.abc": make_abc_tune(n + 9) for n in range(3)})


def get_event_file_times(directory):
    return {path.name: path.stat().st_mtime_ns for path in (directory / "events").iterdir()}


@pytest.mark.parametrize("is_archived", [False, True])
def test_ingest_reads_only_changed_chunks(run_ingest, corpus_directory, tmp_path, is_archived):
    def write_source(files):
        archived_files = {"all.tgz": make_tar_archive(files)} if is_archived else files
        return write_files(tmp_path / "in", archived_files)

    files = make_chunk_sized_tunes(5)
    source = write_source(files)
    corpus = run_ingest(source)
    file_times = get_event_file_times(corpus_directory)
    assert len(file_times) == 5
    assert run_ingest(source) == corpus
    assert get_event_file_times(corpus_directory) == file_times

    changes = {"01.abc": files["01.abc"].replace("K:C", "K:G"), "09.abc": make_abc_tune(9)}
    del files["03.abc"]
    (source / "03.abc").unlink(missing_ok=True)
    write_source(files | changes if is_archived else changes)
    run_ingest(source)
    assert len(get_event_file_times(corpus_directory).items() & file_times.items()) == 3
    run_ingest(source, output_directory=tmp_path / "fresh")
    assert read_corpus_tables(corpus_directory) == read_corpus_tables(tmp_path / "fresh")
    assert not (corpus_directory / "_notegram/staging/corpus").exists()


def test_ingest_detects_edit_that_keeps_size_and_mtime(run_ingest, corpus_directory, songs):
    revision, stat = run_ingest(songs).revision, (songs / "00.abc").stat()
    (songs / "00.abc").write_text(make_abc_tune(0).replace("Tune", "Song"))
    os.utime(songs / "00.abc", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert run_ingest(songs).revision != revision
    assert read_corpus_table(corpus_directory, "works")["title"][0].as_py() == "Song 0"


def test_ingest_reads_again_when_reader_version_changes(run_ingest, songs, monkeypatch):
    (chunk,) = run_ingest(songs).chunks
    monkeypatch.setattr(planner, "READER_VERSION", planner.READER_VERSION + 1)
    assert run_ingest(songs).chunks[0].id != chunk.id


def test_ingest_retries_timed_out_file_with_longer_timeout(run_ingest, tmp_path):
    book = "".join(f"X:{n}\nK:C\n{'CDEF|' * 40}\n\n" for n in range(2000))
    source = write_files(tmp_path, {"slow.abc": book}) / "slow.abc"
    with pytest.raises(NotegramError, match="exceeded timeout"):
        run_ingest(source, timeout=0.01)
    assert run_ingest(source).get_summary()["works"] == 2000


def test_read_chunks_skips_chunks_of_earlier_task_attempt(run_ingest, tmp_path, monkeypatch):
    read_chunks, parse_chunk, parsed_files = StagingArea.read_chunks, reading.parse_chunk, []

    def read_twice(staging, plans):
        read_chunks(staging, plans[:2])
        return read_chunks(staging, plans)

    def record_files(files, *arguments):
        parsed_files.extend(file.entry.source for file in files)
        return parse_chunk(files, *arguments)

    monkeypatch.setattr(StagingArea, "read_chunks", read_twice)
    monkeypatch.setattr(reading, "parse_chunk", record_files)
    corpus = run_ingest(write_files(tmp_path / "in", make_chunk_sized_tunes(3)))
    assert corpus.get_summary()["works"] == 3
    assert parsed_files == ["00.abc", "01.abc", "02.abc"]


def test_get_corpus_status_counts_causes_and_modes(run_ingest, corpus_directory, tmp_path):
    files = {"a.abc": make_abc_tune(1), "copy.abc": make_abc_tune(1, composer="Anon.")}
    files |= {"b.abc": make_abc_tune(2, key="Am"), "x.mxl": "", "y.krn": "", "notes.pdf": "%PDF"}
    status = get_corpus_status(run_ingest(write_files(tmp_path / "in", files)))
    assert json.loads((corpus_directory / "manifest.json").read_text())["duplicates"] == 1
    assert status.causes == {("failed", "the file is empty"): 2, ("skipped", "not a score file"): 1}
    assert status.works["mode"] == {"major": 2, "minor": 1}


def test_ingest_replaces_metadata_without_reading_scores(run_ingest, corpus_directory, tmp_path):
    files = {f"mxl/{name}.abc": make_abc_tune(n) for n, name in enumerate("abc")}
    files["mxl/b.mid"] = make_midi_file(make_midi_pitches(1))
    source = write_files(tmp_path, {"mxl.tar.gz": make_tar_archive(files)}) / "mxl.tar.gz"
    csv_path = tmp_path / "meta.csv"
    csv_path.write_text(
        "path,mxl,title,notes,subset:deduplicated\n"
        "a.json,./mxl/a.abc,Mine,3,True\nb.json,./mxl/b.mid,,4,False\n"
        "z.json,./mxl/z.abc,Lost,5,True\nn.json,,Nameless,6,True\n"
    )
    corpus = run_ingest(source, metadata=str(csv_path))
    file_times = get_event_file_times(corpus_directory)
    works = read_corpus_table(corpus_directory, "works").to_pydict()
    assert works["title"] == ["Mine", "Tune 1", "Tune 2"]
    assert (works["notes"], works["user_notes"]) == ([40, 40, 40], [3, 4, None])
    assert works["subset:deduplicated"] == [True, False, None]
    assert corpus.unmatched_counts == {"row without a file": 2, "file without a row": 1}
    unmatched_paths = [row["path"] for row in read_csv_rows(corpus_directory / "unmatched.csv")]
    assert sorted(unmatched_paths) == ["", "mxl/c.abc", "mxl/z.abc"]

    csv_path.write_text("Path;Genre\nmxl\\c.abc;reel\n")
    run_ingest(source, metadata=str(csv_path))
    works = read_corpus_table(corpus_directory, "works").to_pydict()
    assert (works["title"][0], works["Genre"]) == ("Tune 0", [None, None, "reel"])

    run_ingest(source, prune=True)
    run_ingest(source, output_directory=tmp_path / "plain")
    assert read_published_files(corpus_directory) == read_published_files(tmp_path / "plain")
    assert get_event_file_times(corpus_directory) == file_times


def test_ingest_keeps_metadata_when_option_is_omitted(
    run_ingest, corpus_directory, songs, tmp_path
):
    write_files(tmp_path, {"m.csv": "path,genre\n00.abc,reel\n03.abc,jig\n"})
    run_ingest(songs, metadata=str(tmp_path / "m.csv"))
    (tmp_path / "m.csv").unlink()
    run_ingest(write_files(songs, {"03.abc": make_abc_tune(3)}))
    genres = read_corpus_table(corpus_directory, "works")["genre"].to_pylist()
    assert genres == ["reel", None, None, "jig"]


def test_ingest_raises_when_metadata_path_is_ambiguous(run_ingest, songs, hymns, tmp_path):
    csv_path = write_files(tmp_path, {"m.csv": "path,genre\n00.abc,reel\n"}) / "m.csv"
    with pytest.raises(NotegramError, match=r"00\.abc"):
        run_ingest(songs, hymns, metadata=str(csv_path))
    csv_path.write_text("path,genre\nsongs/00.abc,reel\n")
    run_ingest(songs, hymns, metadata=str(csv_path))
    genres = read_corpus_table(tmp_path / "corpus", "works")["genre"].to_pylist()
    assert genres == [None, None, None, "reel", None, None]


@pytest.mark.parametrize("mistake", ["omitted", "empty", "replaced"])
def test_ingest_removes_source_only_with_prune(run_ingest, corpus_directory, songs, hymns, mistake):
    run_ingest(songs, hymns)
    expected = read_published_files(corpus_directory)
    empty_directory = hymns if mistake == "empty" else hymns.with_name("other")
    shutil.rmtree(empty_directory, ignore_errors=True)
    empty_directory.mkdir()
    sources = [songs] if mistake == "omitted" else [songs, empty_directory]
    with pytest.raises(NotegramError, match=r"hymns: .*--prune"):
        run_ingest(*sources)
    assert read_published_files(corpus_directory) == expected
    assert run_ingest(*sources, prune=True).get_summary()["works"] == 3


def test_ingest_accepts_added_moved_and_enclosing_sources(run_ingest, songs, hymns, tmp_path):
    run_ingest(songs)
    run_ingest(songs, hymns)
    library = tmp_path / "library"
    library.mkdir()
    run_ingest(songs.move_into(library), hymns.move_into(library))
    write_files(library, {f"songs/0{n}.abc": make_abc_tune(n + 20) for n in range(3)})
    assert run_ingest(library).get_summary()["works"] == 6


def test_ingest_keeps_corpus_when_sources_have_no_files(run_ingest, corpus_directory, songs):
    run_ingest(songs)
    expected = read_published_files(corpus_directory)
    for path in songs.iterdir():
        path.unlink()
    with pytest.raises(NotegramError, match="no files"):
        run_ingest(songs, prune=True)
    assert read_published_files(corpus_directory) == expected


def test_resolve_corpus_raises_when_manifest_is_missing(engine, run_ingest, songs, tmp_path):
    corpus = run_ingest(songs)
    os.remove(f"{corpus.uri}/manifest.json")
    with pytest.raises(NotegramError, match="not a complete corpus"):
        resolve_corpus(engine, [corpus.uri], str(tmp_path / "results"))


def test_resolve_corpus_replaces_other_sources_only_with_overwrite(engine, songs, hymns, tmp_path):
    results = write_files(tmp_path / "results", {"notes.txt": "user data"})
    csv_path = write_files(tmp_path, {"m.csv": "path,genre\n00.abc,reel\n"}) / "m.csv"
    corpus = resolve_corpus(
        engine, [str(songs)], str(results), IngestConfig(metadata=str(csv_path))
    )
    entropy.run(engine, corpus, str(results), config.Entropy(max_order=1))
    expected = read_published_files(results)
    with pytest.raises(NotegramError, match="--overwrite"):
        resolve_corpus(engine, [str(hymns)], str(results))
    resolve_corpus(engine, [str(songs)], str(results), IngestConfig(overwrite=True))
    assert read_published_files(results) == expected

    corpus = resolve_corpus(engine, [str(hymns)], str(results), IngestConfig(overwrite=True))
    assert sorted(os.listdir(results)) == ["_notegram", "corpus", "notes.txt"]
    assert corpus.read_table("works", 0)["title"][0].as_py() == "Tune 9"
    assert "genre" not in corpus.read_schema("works").names


@pytest.mark.parametrize("table_name", ["sources", "works", "events"])
@pytest.mark.parametrize(
    "corrupt",
    [lambda data: b"", lambda data: data[:-99], lambda data: data[:30] + bytes(99) + data[129:]],
    ids=["empty", "truncated", "zeroed"],
)
def test_ingest_repairs_corrupt_table(run_ingest, corpus_directory, songs, table_name, corrupt):
    corpus = run_ingest(songs)
    expected = read_published_files(corpus_directory)
    os.utime(corpus_directory / "manifest.json", (0, 0))  # file times are too coarse for a test
    (path,) = (corpus_directory / table_name).iterdir()
    path.write_bytes(corrupt(path.read_bytes()))
    with pytest.raises(NotegramError, match=f"^{path} is truncated or corrupt.*notegram ingest"):
        corpus.read_table(table_name, 0)
    run_ingest(songs)
    assert read_published_files(corpus_directory) == expected
