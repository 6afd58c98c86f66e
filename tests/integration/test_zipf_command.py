import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import fmean, median

import pytest

import notegram
from corpus_factories import make_abc_tune, read_csv_results, read_csv_rows, write_files
from notegram import config
from notegram.commands import report, zipf
from notegram.commands.find import find_matches
from notegram.commands.ingest import ingest
from notegram.errors import NotegramError
from notegram.storage import parquet
from report_parsing import read_findings, read_page, strip_markup

COMPOSERS = ["=Plus", "Other"]
FILES = {f"{n:02}.abc": make_abc_tune(n, 60 + 5 * n, COMPOSERS[n % 2]) for n in range(20)}
UNIT_NAMES = {"notes": "notes", "gchords": "g-chords", "ngca": "nGCA units"}


@pytest.fixture(scope="module")
def corpus(engine, tmp_path_factory):
    directory = tmp_path_factory.mktemp("tunes")
    return ingest(engine, [str(write_files(directory / "in", FILES))], str(directory / "corpus"))


@pytest.fixture(scope="module")
def reported_directory(engine, corpus, tmp_path_factory):
    directory = tmp_path_factory.mktemp("results")
    settings = config.Zipf(min_notes=145, tail_runs=3, null_model=True)
    zipf.run(engine, corpus, str(directory), settings)
    report.run(str(directory))
    return directory


def read_rows(path, **filters):
    return [row for row in read_csv_rows(path) if filters.items() <= row.items()]


def get_numbers(rows, column):
    return [float(row[column]) for row in rows if row[column]]


def test_zipf_pool_equals_the_summed_counts_of_the_works(corpus, reported_directory):
    expected = Counter()
    for path in Path(corpus.uri).with_name("in").iterdir():
        expected.update(f"{n['duration']}:{n['pitch']}" for n in notegram.read(path).to_pylist())
    pools = read_rows(reported_directory / "pooled.csv", model="real")
    assert [row["unit"] for row in pools] == list(UNIT_NAMES)
    assert (int(pools[0]["tokens"]), int(pools[0]["types"])) == (expected.total(), len(expected))
    commonest = read_rows(reported_directory / "commonest.csv", unit="notes")
    ranked = sorted(expected.items(), key=lambda item: (-item[1], item[0]))
    assert [(row["token"], int(row["count"])) for row in commonest] == ranked[:20]
    assert len(read_rows(reported_directory / "fits.csv", model="real")) == 3 * len(FILES)


def test_zipf_group_rows_equal_a_run_on_that_group_alone(engine, corpus, tmp_path):
    files = {name: text for name, text in FILES.items() if "Other" in text}
    subset = ingest(engine, [str(write_files(tmp_path / "in", files))], str(tmp_path / "corpus"))
    zipf.run(engine, corpus, str(tmp_path / "all"), config.Zipf(min_notes=145, by="Composer"))
    zipf.run(engine, subset, str(tmp_path / "subset"), config.Zipf(min_notes=145))
    for name in zipf.ANALYSIS.table_names:
        rows = read_csv_rows(tmp_path / f"all/{name}.csv")
        group_rows = [row for row in rows if row.pop("group") == "Other"]
        assert group_rows == read_csv_rows(tmp_path / f"subset/{name}.csv"), name


def test_zipf_resumes_from_measured_chunks_after_a_failure(engine, corpus, tmp_path, monkeypatch):
    def raise_error(*arguments):
        raise OSError("injected")

    zipf.run(engine, corpus, str(tmp_path / "expected"), config.Zipf())
    with monkeypatch.context() as patch, pytest.raises(OSError, match="injected"):
        patch.setattr(zipf, "pool_vocabularies", raise_error)
        zipf.run(engine, corpus, str(tmp_path / "actual"), config.Zipf())
    monkeypatch.setattr(zipf, "measure_dataset", raise_error)
    zipf.run(engine, corpus, str(tmp_path / "actual"), config.Zipf())
    assert read_csv_results(tmp_path / "actual") == read_csv_results(tmp_path / "expected")


def test_zipf_raises_when_a_task_output_is_missing(engine, corpus, tmp_path, monkeypatch):
    write_table = parquet.write_table

    def drop_measures(uri, table):
        if "/measures/" not in uri:
            write_table(uri, table)

    monkeypatch.setattr(parquet, "write_table", drop_measures)
    with pytest.raises((OSError, NotegramError), match="part-00000"):
        zipf.run(engine, corpus, str(tmp_path), config.Zipf())
    assert not (tmp_path / "fits.csv").exists()


def test_zipf_raises_before_computing_when_a_user_file_would_be_replaced(corpus, tmp_path):
    write_files(tmp_path, {"fits.csv": "user data"})
    with pytest.raises(NotegramError, match=r"fits\.csv"):
        zipf.run(None, corpus, str(tmp_path), config.Zipf())
    assert (tmp_path / "fits.csv").read_text() == "user data"


def test_zipf_in_process_does_not_import_pyspark(corpus, tmp_path):
    script = (
        "import sys; from notegram import config, session; from notegram.commands import zipf\n"
        "from notegram.corpus.manifest import Corpus\n"
        "zipf.run(session.Engine(), Corpus.open(sys.argv[1]), sys.argv[2], config.Zipf())\n"
        "print('pyspark' in sys.modules)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, corpus.uri, tmp_path]) == b"False\n"
    )


def test_zipf_findings_match_the_stored_fits(reported_directory):
    findings, fits_path = read_findings(reported_directory), reported_directory / "fits.csv"
    assert "Of the 3 scores with at least 145 notes" in findings
    for unit, name in UNIT_NAMES.items():
        fits = read_rows(fits_path, unit=unit, model="real")
        is_zipf = [row["better_fit"] == "zipf_mandelbrot" for row in fits if row["better_fit"]]
        assert f"in {sum(is_zipf)} of {len(is_zipf)} scores for {name}" in findings
        pass_rate = fmean(row["power_law"] == "pass" for row in fits if row["power_law"])
        assert re.search(rf"\b{pass_rate:.0%} \(\d+ to \d+\) for {name}", findings)
        outcomes = [row["mle_favoured"] for row in fits if row["mle_favoured"]]
        rejected_count = outcomes.count("lognormal") + outcomes.count("stretched_exponential")
        assert re.search(rf"in {rejected_count} of {len(outcomes)} scores? for {name}", findings)
        mean_pass_share = fmean(get_numbers(fits, "pass_share"))
        assert f" {mean_pass_share:.0%} for {name}" in findings.partition("Over 3 runs")[2]
    real, shuffled = (
        median(get_numbers(read_rows(fits_path, unit="ngca", model=model), "heaps_nu"))
        for model in ("real", "shuffled")
    )
    assert f"Heaps' exponent goes from {real:.3f} to {shuffled:.3f}" in findings


def test_find_accepts_a_unit_copied_from_the_report(engine, corpus, reported_directory):
    table = read_page(reported_directory).partition("The commonest nGCA units of several notes")[2]
    unit, _, count = map(strip_markup, re.findall(r"<td[^>]*>(.*?)</td>", table)[:3])
    with find_matches(engine, corpus, unit, config.Find()) as matches:
        labels = matches.reader.read_all()["found"].to_pylist()
    assert set(labels) == {unit}
    assert len(labels) >= int(count) > 1  # the notes may also occur within longer units


def test_zipf_reproduces_published_pass_rates_for_beethoven(engine, data, tmp_path):
    """The paper has 3% for notes, 83% for g-chords and 59% for nGCA units, on other editions."""
    corpus = ingest(engine, [str(data / "beethoven")], str(tmp_path / "corpus"))
    zipf.run(engine, corpus, str(tmp_path), config.Zipf(written=True))
    assert int(read_csv_rows(tmp_path / "pooled.csv")[0]["tokens"]) == 590_812
    rates = read_csv_rows(tmp_path / "shares.csv")
    assert get_numbers(rates, "tested") == [43, 43, 43]
    note_rate, gchord_rate, ngca_rate = get_numbers(rates, "pass_rate")
    assert note_rate <= 0.15
    assert gchord_rate >= 0.6
    assert 0.45 <= ngca_rate <= 0.8
