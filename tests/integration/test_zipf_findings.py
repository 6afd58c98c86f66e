import json
import random

import pyarrow.parquet as pq
import pytest

from corpus_factories import read_csv_rows, write_files
from notegram import config
from notegram.commands import zipf
from notegram.commands.ingest import ingest
from notegram.report import plotting
from notegram.report.result_reader import StoredResult


def make_tokens(seed, count):
    rng = random.Random(seed)
    return [f"T{int(rng.paretovariate(0.6))}" for _ in range(count)]


@pytest.fixture
def analyse_sequences(engine, tmp_path):
    """Return a function that analyses the token sequences of each named directory."""

    def run_zipf(sequences_by_directory, **options):
        files = {
            f"{name}/sequences.txt": "".join(f"{' '.join(tokens)}\n" for tokens in sequences)
            for name, sequences in sequences_by_directory.items()
        }
        sources = [str(write_files(tmp_path / "in", files))]
        ingest_config = config.IngestConfig(format="tokens")
        corpus = ingest(engine, sources, str(tmp_path / "corpus"), ingest_config)
        record = zipf.run(engine, corpus, str(tmp_path), config.Zipf(**options))
        result = StoredResult(str(tmp_path), record)
        with plotting.apply_style():
            return zipf.ANALYSIS.build_chapter(result), zipf.ANALYSIS.build_summary(result)

    return run_zipf


def test_findings_report_pooled_tests_when_no_work_is_tested(analyse_sequences, tmp_path):
    chapter, (message, table) = analyse_sequences({"a": [make_tokens(n, 500) for n in range(12)]})
    pools = read_csv_rows(tmp_path / "pooled.csv")
    assert [row["unit"] for row in pools] == ["tokens", "ngca"]
    assert pools[0]["power_law"] == "pass"
    findings = " ".join(chapter.findings)
    assert "the sequences pooled, Voitalov's test for a power law passes for tokens" in findings
    assert "of the pooled sequences, Vuong's test" in findings
    assert "only pools are tested" in message
    outcomes = [row[table.headers.index("Test")] for row in table.rows]
    assert outcomes == [row["power_law"] for row in pools]


def test_findings_compare_only_groups_of_similar_size(analyse_sequences, tmp_path):
    sizes = {"a": 300, "b": 1500, "c": 2000, "d": 9000}
    sequences = {name: [make_tokens(size, size)] for name, size in sizes.items()}
    chapter, [table] = analyse_sequences(sequences, by="folder", min_notes=200)
    [finding] = (text for text in chapter.findings if "pooled z" in text)
    pools = {row["group"]: row for row in read_csv_rows(tmp_path / "pooled.csv")}  # nGCA rows
    assert finding.startswith("In 2 of the 4 groups by folder")
    for name in "bc":
        assert f"{float(pools[name]['z']):#.3g} ({name})" in finding
    assert [row[0] for row in table.rows] == list("ddccbbaa")


def test_findings_give_no_range_when_group_sizes_differ(analyse_sequences):
    sequences = {"a": [make_tokens(1, 300)], "b": [make_tokens(2, 3000)]}
    chapter, _ = analyse_sequences(sequences, by="folder", min_notes=200)
    assert any("groups by folder are not compared" in text for text in chapter.findings)


def test_figures_flag_a_heaps_slope_above_1(analyse_sequences, tmp_path):
    repeated_opening = ["I"] * 12 + [f"T{n}" for n in range(900)]
    sequences = [repeated_opening + make_tokens(9, 300), *(make_tokens(n, 400) for n in range(3))]
    chapter, _ = analyse_sequences({"a": sequences})
    slope = float(read_csv_rows(tmp_path / "fits.csv")[0]["heaps_nu"])
    assert slope > 1.01
    captions = {figure.name: figure.caption for figure in chapter.figures}
    assert f"The fitted slope of {slope:.2f} for tokens" in captions["work-1-heaps"]
    assert "is not a Heaps exponent" in captions["work-1-heaps"]
    assert "above 1, which Heaps' law rules out" in captions["heaps-exponents"]


def test_findings_count_duplicates_as_one_block(analyse_sequences):
    sequences = [make_tokens(seed, 400) for seed in (1, 1, 1, 2)]
    chapter, _ = analyse_sequences({"a": sequences}, min_notes=400)
    assert "as one block (an effective 1.6 sequences)" in " ".join(chapter.findings)


def test_chapter_omits_likelihoods_when_stored_results_predate_them(analyse_sequences, tmp_path):
    chapter, _ = analyse_sequences({"a": [make_tokens(n, 400) for n in range(3)]}, min_notes=400)
    new_prefixes = ("mle_", "lognormal_", "stretched_", "compared", "power_law_", "effective_")
    for pattern in ("pooled.parquet", "measures/*", "tables/*"):
        for path in tmp_path.glob(pattern):
            table = pq.read_table(path)
            new_columns = [name for name in table.column_names if name.startswith(new_prefixes)]
            pq.write_table(table.drop_columns(new_columns), path)
    record = json.loads((tmp_path / "run.json").read_text())
    del record["effective_tested"]
    with plotting.apply_style():
        findings = zipf.ANALYSIS.build_chapter(StoredResult(str(tmp_path), record)).findings
    expected = [text for text in chapter.findings if text and "Vuong" not in text]
    assert list(filter(None, findings)) == expected != list(filter(None, chapter.findings))
