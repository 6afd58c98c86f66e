"""Temperley and Chiu's study on real files, against values from an independent implementation."""

from dataclasses import replace
from statistics import fmean

import pytest
from music21.common import getCorpusFilePath

from notegram import config
from notegram.commands import entropy
from notegram.commands.ingest import ingest
from notegram.report.result_reader import StoredResult


def run_entropy(engine, paths, output_directory):
    corpus = ingest(engine, list(map(str, paths)), str(output_directory / "corpus"))
    corpus = replace(corpus, near_duplicate_count=0)  # the reference counts every duplicate
    record = entropy.run(engine, corpus, str(output_directory), config.Entropy())
    return StoredResult(str(output_directory), record)


def test_entropy_matches_reference_on_european_essen_tunes(engine, tmp_path):
    books = sorted(getCorpusFilePath().glob("essenFolksong/*.abc"))
    european_books = [path for path in books if not path.name.startswith(("han", "test"))]
    result = run_entropy(engine, european_books, tmp_path)
    columns = result.read_table("entropy").to_pydict()
    sizes = result.record["works_used"], columns["tokens"][0]
    assert sizes == pytest.approx((6225, 307_948), rel=0.005)
    assert columns["ce"] == pytest.approx([3.330, 2.600, 2.422, 2.297, 2.129], abs=0.01)
    assert columns["benefit_pct"][1:] == pytest.approx([21.9, 6.6, 4.1, 4.0], abs=0.2)

    assert columns["cross_work_benefit_pct"][2:] == pytest.approx([7.3, 4.0, 3.3], abs=0.2)

    second_order_rows = (row for row in result.read_rows("intervals") if row["order"] == 2)
    benefits = {row["interval"]: row["benefit_pct"] for row in second_order_rows}
    assert fmean(map(benefits.get, "123")) > fmean(map(benefits.get, "456"))
    assert result.read_rows("correlations")[1]["r"] > 0


def test_entropy_matches_reference_on_letters_of_robinson_crusoe(engine, data, tmp_path):
    result = run_entropy(engine, [data / "texts/crusoe.txt"], tmp_path)
    columns = result.read_table("entropy").to_pydict()
    assert columns["tokens"][0] == 601_915
    assert columns["ce"] == pytest.approx([4.053, 3.214, 2.494, 1.937, 1.598], abs=0.001)
    assert columns["benefit_pct"][1:] == pytest.approx([20.7, 22.2, 21.2, 14.3], abs=0.06)
