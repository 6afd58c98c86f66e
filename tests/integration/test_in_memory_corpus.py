import datetime

import pyarrow as pa
import pytest

from corpus_factories import make_abc_tune, read_published_files
from notegram.commands.ingest import copy_corpus
from notegram.errors import NotegramError
from notegram.ingest import in_memory
from notegram.music.score import Tokens
from notegram.readers import formats


def test_write_corpus_aligns_extra_columns_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(in_memory, "_MAX_VALUES_PER_CHUNK", 1)
    pieces = [formats.parse_file(make_abc_tune(seed).encode(), "abc")[0] for seed in (1, 2)]
    columns = {
        "title": pa.array(["A", "B"], pa.large_string()),
        "notes": pa.array(["x", "y"]).dictionary_encode(),
        "date": [datetime.date(1900, 1, 1), datetime.date(1901, 2, 3)],
    }
    corpus = in_memory.write_corpus(pieces, "data", str(tmp_path), pa.table(columns))
    works = corpus.read_table("works", 1, ["work", "title", "notes", "user_notes", "date"])
    assert works.to_pylist() == [
        {"work": 2, "title": "B", "notes": 40, "user_notes": "y", "date": "1901-02-03"}
    ]


def test_copy_corpus_replaces_different_corpus_only_with_overwrite(tmp_path):
    first, second = (
        in_memory.write_corpus([Tokens(tokens=list(name))], "data", str(tmp_path / name))
        for name in ("first", "second")
    )
    results = str(tmp_path / "results")
    assert copy_corpus(first, results) == copy_corpus(first, results)
    with pytest.raises(NotegramError, match="--overwrite"):
        copy_corpus(second, results)
    copy_corpus(second, results, overwrite=True)
    assert read_published_files(tmp_path / "results/corpus") == read_published_files(
        tmp_path / "second"
    )
