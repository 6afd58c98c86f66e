"""Which files of the sources become works, and how they are named."""

import io
import os
import unicodedata
import zipfile
from functools import partial

import pytest

from corpus_factories import (
    make_abc_tune,
    make_midi_file,
    make_midi_pitches,
    make_musicxml,
    make_tar_archive,
    make_zip_archive,
    read_corpus_table,
    write_files,
)
from notegram import limits
from notegram.commands.ingest import ingest, resolve_corpus
from notegram.config import IngestConfig
from notegram.errors import NotegramError
from notegram.ingest import planner, worker_process
from notegram.ingest.entries import Entry
from reader_faults import FAULT_TRIGGER, FaultyWorker

MIXED_FILES = {
    "A.ABC": make_abc_tune(1),
    "_odd: [name]* 100%.abc": make_abc_tune(2),
    "deep/.dotted.abc": make_abc_tune(3),
    "deep/Erlkönig.abc": make_abc_tune(4),
    "README.txt": "No data.",
    "cover.png": b"\x89PNG",
    "layout.xml": "<layout/>",
    "deep/._Erlkönig.abc": b"\0\5\26\7",
    "broken.mxl": b"PK no",
    "empty.krn": "",
}


class IngestResult:
    def __init__(self, directory):
        self.sources, self.works, self.events = (
            read_corpus_table(directory, name) for name in ("sources", "works", "events")
        )
        self.statuses, self.messages, self.encodings = (
            {row["source"]: row[column] for row in self.sources.to_pylist()}
            for column in ("status", "message", "encoding")
        )


@pytest.fixture
def run_ingest(engine, tmp_path_factory):
    def run_ingest(*paths, **options):
        directory = tmp_path_factory.mktemp("corpus")
        ingest(engine, [*map(str, paths)], str(directory), IngestConfig(**options))
        return IngestResult(directory)

    return run_ingest


@pytest.mark.parametrize(
    ("name", "make_archive"),
    [
        ("", None),
        ("all.zip", make_zip_archive),
        ("all.tar.gz", make_tar_archive),
        ("ALL.TAR", partial(make_tar_archive, mode="w")),
        ("all.txz", lambda files: make_tar_archive({f"./{n}": files[n] for n in files}, "w:xz")),
    ],
)
def test_ingest_gives_every_file_a_status(run_ingest, tmp_path, name, make_archive):
    write_files(tmp_path, {name: make_archive(MIXED_FILES)} if make_archive else MIXED_FILES)
    result = run_ingest(tmp_path / name)
    expected = ["ok"] * 4 + ["skipped"] * 4 + ["failed"] * 2
    assert result.statuses == dict(zip(MIXED_FILES, expected, strict=True))
    assert result.messages["empty.krn"] == "the file is empty"
    assert sorted(result.works["title"].to_pylist()) == [f"Tune {n}" for n in (1, 2, 3, 4)]


def test_ingest_reports_hidden_directories_links_and_pipes(run_ingest, tmp_path):
    write_files(tmp_path, {"a.abc": make_abc_tune(1), "__MACOSX/a.abc": "x", ".git/b.abc": "x"})
    (tmp_path / os.fsdecode(b"caf\xe9.abc")).write_text(make_abc_tune(3))
    (tmp_path / "loop").symlink_to(tmp_path)
    for suffix in ("abc", "zip"):
        (tmp_path / f"broken.{suffix}").symlink_to(tmp_path / "missing")
        os.mkfifo(tmp_path / f"pipe.{suffix}")
    assert run_ingest(tmp_path).statuses == {
        **dict.fromkeys(["a.abc", "caf\\xe9.abc"], "ok"),
        **dict.fromkeys(["__MACOSX/", ".git/", "loop/"], "skipped"),
        **dict.fromkeys(["broken.abc", "broken.zip", "pipe.abc", "pipe.zip"], "failed"),
    }


def test_ingest_reads_overlapping_sources_once(run_ingest, tmp_path):
    files = {"x/a.abc": make_abc_tune(1), "y/a.abc": make_abc_tune(2)}
    write_files(tmp_path, files | {"y/z.zip": make_zip_archive({"a.abc": make_abc_tune(3)})})
    works = run_ingest(*(tmp_path / name for name in ("y", "x", "x/a.abc", "y"))).works
    assert works["source"].to_pylist() == ["x/a.abc", "y/a.abc", "y/z.zip/a.abc"]
    assert works["path"].to_pylist() == ["a.abc"] * 3
    assert len(works["work_id"].unique()) == 3


def test_ingest_reads_text_only_when_named_or_requested(run_ingest, tmp_path):
    write_files(tmp_path, {"story.txt": "Once upon a time", "a.abc": make_abc_tune(1)})
    assert run_ingest(tmp_path / "story.txt").statuses == {"story.txt": "ok"}
    assert run_ingest(tmp_path, format="text").statuses == {"story.txt": "ok", "a.abc": "skipped"}


def test_ingest_skips_alternate_format_with_same_notes(run_ingest, tmp_path):
    pitches = make_midi_pitches(1)
    xml, midi = make_musicxml(pitches), make_midi_file(pitches)
    repeated_and_edited = make_midi_file([*pitches, *pitches[:-1], 55])
    files = {"song.mid": repeated_and_edited, "song.abc": make_abc_tune(1), "song.xml": xml}
    files |= {"spare.xml": "<score-partwise", "spare.mid": midi, "other/song.mid": midi}
    files |= {"book.xml": xml, "book.abc": f"{make_abc_tune(1)}\n{make_abc_tune(2)}"}
    result = run_ingest(write_files(tmp_path, files))
    assert result.works["source"].to_pylist() == [
        *["book.abc", "book.abc", "book.xml"],
        *["other/song.mid", "song.xml", "spare.mid"],
    ]
    assert result.messages["song.mid"] == "the same piece in another format: song.xml"
    assert result.statuses["spare.xml"] == "failed"


@pytest.mark.parametrize("pitches", [make_midi_pitches(2), make_midi_pitches(1)[:10]])
def test_ingest_keeps_same_stem_when_notes_differ(run_ingest, tmp_path, pitches):
    files = {"air.abc": make_abc_tune(1), "air.mid": make_midi_file(pitches)}
    assert run_ingest(write_files(tmp_path, files)).works["source"].to_pylist() == list(files)


def test_ingest_keeps_same_stem_when_format_is_equal(run_ingest, tmp_path):
    files = {"op18.1": make_abc_tune(1), "op18.2": make_abc_tune(2), "op18.3": make_abc_tune(1)}
    result = run_ingest(*write_files(tmp_path, files).iterdir(), format="abc")
    assert result.works["source"].to_pylist() == list(files)


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_ingest_reads_truncated_archive_up_to_the_damage(run_ingest, tmp_path, mode):
    archive = make_tar_archive({f"{n:03}.abc": make_abc_tune(n) for n in range(300)}, mode)
    length = len(archive) // 2 // 1024 * 1024  # in the uncompressed tar, between two members
    result = run_ingest(write_files(tmp_path, {"cut.tar": archive[:length]}))
    assert "damaged" in result.messages["cut.tar"]
    assert 50 < len(result.works) < 300


@pytest.mark.parametrize("content", [b"PK", b"BZh9 invalid" * 99, b"\x1f\x8b invalid"])
@pytest.mark.parametrize("name", ["bad.zip", "bad.tar"])
def test_ingest_marks_invalid_archive_as_failed(run_ingest, tmp_path, name, content):
    result = run_ingest(write_files(tmp_path, {name: content, "a.abc": make_abc_tune(1)}))
    assert result.statuses == {"a.abc": "ok", name: "failed"}


def test_ingest_numbers_repeated_member_names(run_ingest, tmp_path):
    names = ["a.abc", "./a.abc", "a (2).abc"]
    archive = make_tar_archive({name: make_abc_tune(seed) for seed, name in enumerate(names)})
    result = run_ingest(write_files(tmp_path, {"all.tgz": archive}) / "all.tgz")
    assert result.statuses == dict.fromkeys(["a.abc", "a (2).abc", "a (3).abc"], "ok")


def test_ingest_composes_file_and_directory_names(run_ingest, tmp_path):
    decomposed = unicodedata.normalize("NFD", "Dvořák/Píseň.abc")
    files = {
        decomposed: make_abc_tune(1),
        "z.zip": make_zip_archive({decomposed: make_abc_tune(2)}),
    }
    works = run_ingest(write_files(tmp_path, files)).works
    assert works["source"].to_pylist() == ["Dvořák/Píseň.abc", "z.zip/Dvořák/Píseň.abc"]
    assert works["folder"].to_pylist() == ["Dvořák", "z.zip/Dvořák"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_ingest_decodes_zip_names_without_utf8_flag(run_ingest, tmp_path, encoding):
    encoded_name = "Erlkönig.abc".encode(encoding)
    placeholder = "x" * len(encoded_name)
    archive = make_zip_archive({placeholder: make_abc_tune(1)})
    write_files(tmp_path, {"a.zip": archive.replace(placeholder.encode(), encoded_name)})
    assert run_ingest(tmp_path / "a.zip").statuses == {"Erlkönig.abc": "ok"}


def test_ingest_records_encoding_and_work_status(run_ingest, tmp_path):
    tune = make_abc_tune(1).replace("Tune", "Песня").encode("koi8-r")
    write_files(tmp_path, {"a.abc": tune, "b.abc": "X:1\nK:C\nCDE|\n\nX:2\nK:H#\nCDE|\n"})
    result = run_ingest(tmp_path, encoding="koi8-r")
    assert result.encodings["a.abc"] == "koi8-r"
    assert result.works["title"][0].as_py() == "Песня 1"
    assert {row["source"]: row["status"] for row in result.works.to_pylist()} == {
        "a.abc": "ok",
        "b.abc": "warning",
    }


def test_ingest_limits_archive_nesting(run_ingest, tmp_path):
    content = make_abc_tune(1).encode()
    for name in ["a.abc", "1.zip", "2.zip", "3.zip"]:
        content = make_zip_archive({name: content, "b.abc": make_abc_tune(2)})
    result = run_ingest(write_files(tmp_path, {"4.zip": content}))
    assert len(result.works) == 3
    assert "nested more than 3" in result.messages["4.zip/3.zip/2.zip/1.zip"]


def test_ingest_limits_member_size(run_ingest, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**20)
    archive = make_zip_archive({"big.abc": "%" * 2**21, "a.abc": make_abc_tune(1)})
    result = run_ingest(write_files(tmp_path, {"big.zip": archive}) / "big.zip")
    assert result.statuses == {"a.abc": "ok", "big.abc": "failed"}


def test_ingest_limits_archive_expansion(run_ingest, tmp_path):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("a.abc", "")
        archive.infolist()[0].file_size = 2**31 - 2
    with pytest.raises(NotegramError, match="times its size"):
        run_ingest(write_files(tmp_path, {"bomb.zip": buffer.getvalue()}))


@pytest.mark.parametrize(
    ("fault_name", "timeout", "message"),
    [
        ("hang", 3, "parsing exceeded timeout=3 s"),
        ("kill", 60, "the reader crashed: Killed"),
        ("raise", 60, "the reader crashed: ZeroDivisionError"),
    ],
)
def test_ingest_isolates_file_that_hangs_or_crashes(
    run_ingest, tmp_path, monkeypatch, fault_name, timeout, message
):
    files = {f"{name}.abc": make_abc_tune(seed) for seed, name in enumerate("abc")}
    expected = run_ingest(write_files(tmp_path, files | {"b.xml": FAULT_TRIGGER}))
    worker = FaultyWorker(fault_name)
    monkeypatch.setattr(worker_process, "acquire_worker", worker.acquire_faulty_worker)
    result = run_ingest(tmp_path, timeout=timeout)
    worker.terminate_child()
    assert message in result.messages["b.xml"]
    assert result.statuses == dict.fromkeys(files, "ok") | {"b.xml": "failed"}
    assert result.events == expected.events


def test_ingest_reads_scores_in_directory_that_was_an_output(engine, run_ingest, tmp_path):
    write_files(tmp_path, {"a.abc": make_abc_tune(1), "songs/b.abc": make_abc_tune(2)})
    ingest(engine, [str(tmp_path / "a.abc")], str(tmp_path / "songs"))
    resolve_corpus(engine, [str(tmp_path / "a.abc")], str(tmp_path / "songs/results"))
    assert run_ingest(tmp_path).statuses == {"a.abc": "ok", "songs/b.abc": "ok"}


def test_resolve_corpus_ignores_own_output_within_source(engine, tmp_path):
    arguments = [str(write_files(tmp_path, {"a.abc": make_abc_tune(1)}))], str(tmp_path / "results")
    corpus = resolve_corpus(engine, *arguments)
    assert resolve_corpus(engine, *arguments) == corpus
    assert corpus.get_summary()["files"] == {"ok": 1, "warning": 0, "skipped": 0, "failed": 0}


@pytest.mark.parametrize("output_name", ["scores", "link"])
def test_ingest_refuses_source_as_output(engine, tmp_path, output_name):
    source = write_files(tmp_path / "scores", {"a.abc": make_abc_tune(1)})
    (tmp_path / "link").symlink_to(source)
    with pytest.raises(NotegramError, match="both a source and the output"):
        ingest(engine, [str(source)], str(tmp_path / output_name))
    assert os.listdir(source) == ["a.abc"]


def test_plan_chunks_keeps_most_chunks_when_file_is_added():
    def get_chunk_ids(names):
        entries = [Entry(name, name, 20_000, "musicxml") for name in sorted(names)]
        return {plan.id for plan, _ in planner.plan_chunks(entries, "")}

    names = [f"{n:05}.mxl" for n in range(10_000)]
    before, after = get_chunk_ids(names), get_chunk_ids([*names, "00100a.mxl"])
    assert len(before) > 50
    assert 1 <= len(after - before) <= 3
