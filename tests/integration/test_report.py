"""The report of all three analyses: its files, its size limits, and the page in a browser."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import sync_playwright

from corpus_factories import make_abc_tune, read_csv_rows, write_files
from notegram import config
from notegram.commands import entropy, report, surprisal, zipf
from notegram.commands.ingest import ingest
from notegram.errors import NotegramError
from notegram.report import figure_export, sampling
from report_parsing import read_findings, read_page, strip_markup

MARKUP = "<b>Bold</b> <img src=x onerror=alert(1)> & </script>"
FILES = {f"{number:02}.abc": make_abc_tune(number, 60 + 5 * number) for number in range(20)}
FILES["03.abc"] = FILES["03.abc"].replace("Tune 3", MARKUP)
FILES["minor.abc"] = make_abc_tune(99, key="Am")
FORMAT_1_RESULTS = Path(__file__).parents[1] / "stored_results/format-1"


@pytest.fixture(scope="module")
def results(engine, tmp_path_factory):
    """An output directory of all analyses, reported by a process that cannot import Spark."""
    directory = tmp_path_factory.mktemp("report")
    corpus = ingest(engine, [str(write_files(directory / "in", FILES))], str(directory / "corpus"))
    output_directory = str(directory / "results")
    entropy.run(engine, corpus, output_directory, config.Entropy())
    zipf.run(engine, corpus, output_directory, config.Zipf(min_notes=145, null_model=True))
    surprisal.run(engine, corpus, output_directory, config.Surprisal())
    script = (
        "import sys; sys.modules['pyspark'] = sys.modules['py4j'] = None\n"
        "from notegram.cli import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", script, "report", output_directory, "--show", "19.ABC"]
    subprocess.run(command, check=True, env=os.environ | {"PATH": ""})
    return Path(output_directory)


@pytest.fixture
def skip_rasterizing(monkeypatch):
    for name in ("render_png", "render_pdf"):
        monkeypatch.setattr(figure_export, name, lambda figure: b"")


def test_report_writes_pdf_and_png_of_each_figure_on_page(results):
    names = re.findall(r'class="file">figures/(.*?)\.pdf', read_page(results))
    expected = sorted(f"{name}.{suffix}" for name in names for suffix in ("pdf", "png"))
    assert sorted(path.name for path in (results / "figures").iterdir()) == expected
    assert {"transitions", "work-1-null-model", "estimators-ngca", "melody-1-notes"} <= set(names)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_page_escapes_titles_sorts_tables_and_loads_nothing_in_browser(results):
    page_url, requested_urls, browser_errors = (results / "report.html").as_uri(), [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 360, "height": 740}, offline=True)
        page.on("request", lambda request: requested_urls.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda error: browser_errors.append(error))
        page.goto(page_url)
        table = page.locator("#chapter-3 table.works")

        def get_column(number):
            return table.locator(f"td:nth-child({number})").all_inner_texts()

        assert MARKUP in get_column(1)
        assert page.locator("main b, img:not([src^='data:'])").count() == 0
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth") == 360

        note_counts = sorted([40, *range(60, 160, 5)])  # sorted as text, 100 would come first
        for expected in (note_counts, note_counts[::-1]):
            table.get_by_role("button", name="Notes").click()
            assert [*map(int, get_column(3))] == expected
        rows = read_csv_rows(results / "surprisal.csv")
        expected_means = {row["source"]: f"{float(row['ic']):.2f}" for row in rows}
        assert dict(zip(get_column(2), get_column(4), strict=True)) == expected_means
    assert browser_errors == []
    assert [url for url in requested_urls if not url.startswith("data:")] == [page_url]


def replicate_works(results, directory, chunk_count, copy_count):
    """Copy `results`, with each work `copy_count` times in each of `chunk_count` chunks."""
    shutil.copytree(results, directory)
    for name in ("entropy_works", "zipf_works", "surprisal_works", "measures", "surprisal"):
        table = pq.read_table(results / name)
        repeated = table.take(np.tile(np.arange(len(table)), copy_count))
        for chunk in range(chunk_count):
            copy_numbers = np.arange(copy_count).repeat(len(table)) + chunk * copy_count
            replaced = {"work_id": pc.bit_wise_xor(repeated["work_id"], copy_numbers)}
            replaced["chunk"] = copy_numbers // copy_count
            part = pa.table({key: replaced.get(key, repeated[key]) for key in table.column_names})
            pq.write_table(part, directory / name / f"part-{chunk:05}.parquet")
    means = pq.read_table(results / "tables/surprisal.parquet")
    repeated_means = pa.concat_tables([means] * chunk_count * copy_count)
    pq.write_table(repeated_means, directory / "tables/surprisal.parquet")
    return directory


def test_page_size_does_not_grow_with_work_count(results, tmp_path, monkeypatch, skip_rasterizing):
    monkeypatch.setattr(sampling, "MAX_LISTED_WORKS", 50)
    monkeypatch.setattr(sampling, "MAX_LISTED_EXCLUSIONS", 5)
    pages = []
    for copy_count in (3, 60):
        directory = replicate_works(results, tmp_path / str(copy_count), 2, copy_count)
        report.run(str(directory), [])
        pages.append(read_page(directory))
    # Each chapter also lists its three longest works, which may or may not be in the sample.
    assert pages[1].count("<tr>") == pytest.approx(pages[0].count("<tr>"), abs=9)
    assert "of the 2,400, which are a random sample" in pages[1]
    assert "A random sample of 5 of the 120." in pages[1]


def test_report_says_when_show_matches_nothing_or_too_much(
    results, tmp_path, monkeypatch, skip_rasterizing
):
    monkeypatch.setattr(sampling, "MAX_PLOTTED_WORKS", 2)
    directory = shutil.copytree(results, tmp_path / "copy")
    report.run(str(directory), ["nowhere", "tune 1"])
    text = strip_markup(read_page(directory))
    assert "No work that was used has “nowhere”" in text
    assert "Shown: 2 of the 11 works that match “tune 1”." in text


def test_report_does_not_read_exported_csv(results, tmp_path, skip_rasterizing):
    directory = shutil.copytree(results, tmp_path / "copy")
    for path in directory.glob("*.csv"):
        path.unlink()
    report.run(str(directory), ["19.ABC"])
    assert read_findings(directory) == read_findings(results)


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("tables/entropy.parquet", None, "entropy.parquet is missing; run `notegram entropy`"),
        ("tables/entropy.parquet", "PAR1", "tables/entropy.parquet"),
        ("run.json", "{", "run.json is not a JSON object"),
    ],
)
def test_report_names_missing_or_corrupt_file(results, tmp_path, path, content, message):
    directory = shutil.copytree(results, tmp_path / "copy")
    (directory / path).unlink()
    write_files(directory, {path: content} if content else {})
    with pytest.raises(NotegramError, match=message):
        report.run(str(directory), [])


@pytest.mark.parametrize("name", ["", "missing"])
def test_report_writes_nothing_to_directory_without_results(tmp_path, name):
    with pytest.raises(NotegramError, match="has no results to report"):
        report.run(str(tmp_path / name), [])
    assert not list(tmp_path.iterdir())


def test_report_migrates_format_1_results(tmp_path, skip_rasterizing):
    directory = shutil.copytree(FORMAT_1_RESULTS, tmp_path / "results")
    report.run(str(directory), [])
    for csv_path in FORMAT_1_RESULTS.glob("*.csv"):
        assert (directory / csv_path.name).read_bytes() == csv_path.read_bytes()
        table = pq.read_table(directory / f"tables/{csv_path.stem}.parquet")
        assert table.column_names == csv_path.read_text().partition("\n")[0].split(",")
        assert len(table) == len(read_csv_rows(csv_path))
    migrated = pq.read_table(directory / "tables/entropy.parquet")
    assert migrated["group"].unique().to_pylist() == ["007", "=Plus"]
    text = strip_markup(read_page(directory))
    for row in read_csv_rows(directory / "entropy.csv"):
        assert f"{float(row['ce']):.3f}" in text
    for row in read_csv_rows(directory / "surprisal.csv"):
        assert f"{float(row['ic']):.2f}" in text
    assert "g-chords" in read_findings(directory)


def test_report_refuses_results_of_newer_format(tmp_path):
    directory = shutil.copytree(FORMAT_1_RESULTS, tmp_path / "results")
    run_file = json.loads((directory / "run.json").read_text())
    run_file["analyses"]["entropy"]["format_version"] = 99
    (directory / "run.json").write_text(json.dumps(run_file))
    with pytest.raises(NotegramError, match=r"format version 99.*upgrade notegram"):
        report.run(str(directory), [])
