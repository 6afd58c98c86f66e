"""Joining metadata rows to files."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from notegram.corpus import schemas
from notegram.errors import ReadError
from notegram.execution.in_process import InProcessExecutor
from notegram.ingest import metadata_join
from notegram.ingest.metadata_join import FILE_WITHOUT_ROW, ROW_WITHOUT_FILE

SONG = {"source": "songs/00.abc", "path": "00.abc"}
HYMN = {"source": "hymns/00.abc", "path": "00.abc"}
PARSED_FILE = {"status": "ok", "format": "abc", "works": 1}


@pytest.fixture
def join_files(tmp_path):
    """Join a CSV text to chunks of files; return the joined works and the unmatched rows."""

    def join_text(text, *chunks):
        (tmp_path / "m.csv").write_text(text)
        metadata_uri, source_uris, joined = str(tmp_path / "m.parquet"), [], []
        metadata_join.stage_metadata(str(tmp_path / "m.csv"), metadata_uri)
        for index, files in enumerate(chunks):
            rows = [PARSED_FILE | file for file in files]
            sources = pa.Table.from_pylist(rows, schemas.SOURCES)
            works = pa.Table.from_pylist([row for row in rows if row["works"]], schemas.WORKS)
            source_uris.append(str(tmp_path / f"{index}.parquet"))
            pq.write_table(sources, source_uris[-1])
            joined.append(metadata_join.join_metadata(works, sources, metadata_uri))
            assert metadata_join.strip_metadata(joined[-1]).equals(works)
        unmatched = metadata_join.find_unmatched(InProcessExecutor(""), metadata_uri, source_uris)
        problems = [tuple(row.values()) for row in unmatched.collect_table().to_pylist()]
        return pa.concat_tables(joined).to_pydict(), problems

    return join_text


def test_find_unmatched_raises_when_path_matches_two_files(join_files):
    with pytest.raises(ReadError, match=r"'00.abc' is ambiguous.*'hymns/00.abc' and 'songs/00"):
        join_files("path,region\n00.abc,north\n", [HYMN], [SONG])


def test_join_metadata_accepts_source_as_key(join_files):
    works, problems = join_files("path,region\nsongs/00.abc,north\n", [HYMN], [SONG])
    assert works["region"] == [None, "north"]
    assert works["has_metadata"] == [False, True]
    assert problems == [(FILE_WITHOUT_ROW, "00.abc")]


def test_join_metadata_prefers_source_when_another_file_has_it_as_path(join_files):
    files = [{"source": "a.abc", "path": "a.abc"}, {"source": "old.zip/a.abc", "path": "a.abc"}]
    works, problems = join_files("path,age\na.abc,1\nold.zip/a.abc,2\n", files)
    assert (works["age"], problems) == ([1, 2], [])


def test_join_metadata_matches_decomposed_path(join_files):
    file = {"source": "Fauré/a.abc", "path": "Fauré/a.abc"}
    works, problems = join_files("path,opus\nFaure\u0301\\a.abc,7\n", [file])
    assert (works["opus"], problems) == ([7], [])


def test_join_metadata_matches_skipped_alternate_format(join_files):
    skipped = {"source": "songs/00.mid", "path": "00.mid", "status": "skipped", "works": 0}
    works, problems = join_files("path,opus\n00.mid,7\n", [HYMN, SONG, skipped])
    assert (works["opus"], problems) == ([None, 7], [(FILE_WITHOUT_ROW, "00.abc")])


def test_join_metadata_overrides_title_only_where_given(join_files):
    files = [HYMN | {"title": "Hymn"}, SONG | {"title": "Song"}]
    works, _ = join_files("path,Title\nhymns/00.abc,\nsongs/00.abc,Air\n", files)
    assert (works["title"], works["file_title"]) == (["Hymn", "Air"], ["Hymn", "Song"])


def test_join_metadata_overrides_key_only_where_given(join_files):
    key = {"kind": "score", "tonic": "C", "mode": "major", "key_source": "inferred"}
    text = "path,Tonic,MODE,Melody_Part\nhymns/00.abc,,,\nsongs/00.abc,B♭,Minor,2.0\n"
    works, _ = join_files(text, [HYMN | key, SONG | key])
    assert (works["tonic"], works["mode"]) == (["C", "B-"], ["major", "minor"])
    assert (works["key_source"], works["file_tonic"]) == (["inferred", "user"], ["C", "C"])
    assert works["melody_part"] == [None, "2"]


def test_find_unmatched_lists_rows_without_file_or_path(join_files):
    _, problems = join_files("path,x\n00.abc,1\ngone.abc,2\n,3\n,4\n", [SONG])
    assert problems == [(ROW_WITHOUT_FILE, path) for path in (None, None, "gone.abc")]
