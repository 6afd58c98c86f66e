"""The options that select works, on the in-process executor."""

import json

import pyarrow.parquet as pq
import pytest

from corpus_factories import make_abc_tune, read_csv_rows, write_files
from notegram.cli import main

ORIGINAL = make_abc_tune(1, 80, composer="A")
FILES = {
    "1-truncated.abc": ORIGINAL.rsplit(" ", 6)[0] + " E C|]\n",
    "2-original.abc": ORIGINAL,
    "3-copy.abc": ORIGINAL,
    "4-other.abc": make_abc_tune(2, 80, composer="A"),
    "5-minor.abc": make_abc_tune(3, 80, composer="A", key="Am"),
    "6-alone.abc": make_abc_tune(4, 80, composer="B"),
}


@pytest.fixture
def run_entropy(tmp_path):
    """Return a function that runs `entropy` with options, and returns the works by number."""

    def run_with_options(*options):
        arguments = [str(write_files(tmp_path / "in", FILES)), "--out", str(tmp_path / "out")]
        assert main(["entropy", *arguments, "--max-order", "1", *options]) == 0
        works = pq.read_table(tmp_path / "out/entropy_works").to_pylist()
        return {int(work["source"][0]): work for work in works}

    return run_with_options


def list_used(works):
    return [number for number, work in works.items() if work["left_out"] is None]


@pytest.mark.parametrize(
    ("option", "expected"), [("--distinct", [1, 2, 4, 6]), ("--deduplicate", [2, 4, 6])]
)
def test_copy_options_keep_longest_then_first_work(run_entropy, option, expected):
    works = run_entropy(option)
    assert list_used(works) == expected
    assert option in works[3]["left_out"]


def test_near_duplicates_share_sample_key_and_have_one_representative(run_entropy):
    works = run_entropy()
    assert len({works[number]["sample_key"] for number in (1, 2, 3)}) == 1
    assert len({work["sample_key"] for work in works.values()}) == 4
    assert [n for n in list_used(works) if works[n]["is_representative"]] == [2, 4, 6]


def test_min_works_excludes_small_groups_and_reports_share(run_entropy, tmp_path, capsys):
    works = run_entropy("--by", "composer", "--min-works", "2")
    assert list_used(works) == [1, 2, 3, 4]
    assert "--min-works 2" in works[6]["left_out"]
    assert {row["group"] for row in read_csv_rows(tmp_path / "out/entropy.csv")} == {"A"}
    groups = json.loads((tmp_path / "out/run.json").read_text())["works_left_out_by_group"]
    assert [(name, counts["works"]) for name, counts in groups.items()] == [("A", 5), ("B", 1)]
    assert "20% (1 of 5)" in capsys.readouterr().out


def test_duplicates_command_prints_group_as_csv(tmp_path, capfd):
    corpus = str(tmp_path / "corpus")
    assert main(["ingest", str(write_files(tmp_path / "in", FILES)), "--out", corpus]) == 0
    assert "Near-duplicates: 2 works" in capfd.readouterr().out
    assert main(["duplicates", corpus]) == 0
    header, *rows = capfd.readouterr().out.splitlines()
    assert header == "duplicate_group,source,work,title,similarity"
    assert sorted(row.split(",")[1][1] for row in rows) == ["1", "2", "3"]
