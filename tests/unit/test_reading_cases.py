"""Each file in tests/cases gives the notes of its `.expected.csv`."""

import csv
import io
from pathlib import Path

import pytest

from notegram import notes

CASE_DIRECTORY = Path(__file__).parents[1] / "cases"
CASE_PATHS = sorted(path for path in CASE_DIRECTORY.iterdir() if path.suffix not in (".csv", ".md"))


@pytest.mark.filterwarnings("ignore::notegram.notes.ReadWarning")
@pytest.mark.parametrize("path", CASE_PATHS, ids=lambda path: path.name)
def test_read_returns_expected_notes_for_case(path):
    header, *expected = csv.reader(path.with_suffix(".expected.csv").read_text().splitlines())
    printed = io.StringIO()
    notes.write_csv(notes.read(path), printed)
    rows = csv.DictReader(printed.getvalue().splitlines())
    actual = [[row[column] for column in header] for row in rows]
    normalize_order = list if path.suffix == ".hti" else sorted
    assert normalize_order(actual) == normalize_order(expected)
