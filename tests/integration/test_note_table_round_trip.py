"""The output of `notegram notes`, read back with `--format notes`."""

from pathlib import Path

import pytest

import notegram
from notegram import notes
from notegram.storage.filesystem import resolve_uri

CASES = Path(__file__).parents[1] / "cases"


@pytest.mark.parametrize(
    "source",
    [CASES / "kern-durations.krn", CASES / "abc-tunes-modes.abc", "music21:bach/bwv66.6.mxl"],
    ids=["tuplets and grace notes", "several works", "several parts with ties"],
)
def test_compute_zipf_gives_same_units_for_note_table_as_for_score(tmp_path, source):
    score_path, table_path = resolve_uri(source), tmp_path / "notes.csv"
    with table_path.open("w") as file:
        notes.write_csv(notes.read(score_path), file)
    expected = notegram.compute_zipf(score_path).tables["commonest"]
    actual = notegram.compute_zipf(table_path, format="notes").tables["commonest"]
    assert len(expected) > 0
    assert actual.to_pylist() == expected.to_pylist()
