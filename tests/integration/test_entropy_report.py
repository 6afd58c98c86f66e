from statistics import fmean

import pyarrow.parquet as pq
import pytest

from corpus_factories import make_abc_tune, write_files
from notegram import config
from notegram.commands import entropy
from notegram.commands.ingest import ingest
from notegram.report.entropy import chapter, corpus_comparison, summary
from notegram.report.result_reader import StoredResult, get_table_path

FILES = {f"{n:02}.abc": make_abc_tune(n, 60 + 5 * n, ["=Plus", "Other"][n % 2]) for n in range(20)}
FILES["minor.abc"] = make_abc_tune(99, composer="=Plus", key="Am")


@pytest.fixture(scope="module")
def run_entropy(engine, tmp_path_factory):
    def run_analysis(files, **options):
        directory = tmp_path_factory.mktemp("entropy")
        corpus = ingest(engine, [str(write_files(directory / "in", files))], f"{directory}/corpus")
        record = entropy.run(engine, corpus, str(directory), config.Entropy(**options))
        return StoredResult(str(directory), record)

    return run_analysis


def get_findings(built_chapter):
    return " ".join(built_chapter.findings).replace("−", "-")


def test_findings_quote_stored_values(run_entropy):
    result = run_entropy(FILES)
    text, rows = get_findings(chapter.build_chapter(result)), result.read_rows("entropy")
    assert f"In 20 scores ({sum(60 + 5 * n for n in range(20)):,} notes)" in text
    assert f"{rows[0]['ce']:.2f} bits with no context" in text
    for row in rows[1:]:
        for column in ("benefit_pct", "cross_work_benefit_pct"):
            assert f"{row[column]:z.1f}% at order {row['order']}" in text
    small_interval_benefits = [
        row["benefit_pct"]
        for row in result.read_rows("intervals")
        if row["order"] == 2 and row["interval"] in ("1", "2", "3")
    ]
    assert f"averages {fmean(small_interval_benefits):.1f}% after" in text
    assert f"r = {result.read_rows('correlations')[1]['r']:.2f}" in text
    assert "no melody in a major key (--mode any includes them)" in text


def test_grouped_findings_quote_stored_difference(run_entropy):
    result = run_entropy(FILES, by="composer", max_order=2)
    row = result.read_rows("differences")[1]
    value, low, high = (row[f"cross_work_difference{suffix}"] for suffix in ("", "_low", "_high"))
    expected = f"is {value:z.1f} points (95% interval {low:z.1f} to {high:z.1f})"
    assert expected in get_findings(chapter.build_chapter(result))


def test_summary_lists_largest_groups_first_and_compares_them_among_many(run_entropy):
    composers = [f"A{n:02}" for n in range(30)] + ["Schubert"] * 12 + ["Wolf"] * 10
    files = {f"{n}.abc": make_abc_tune(n, composer=name) for n, name in enumerate(composers)}
    result = run_entropy(files, by="composer")
    order_table, difference_table, *_ = summary.build_summary(result)
    assert [row[0] for row in order_table.rows[:15:5]] == ["Schubert", "Wolf", "A00"]
    assert "8 of the 32 groups" in order_table.caption
    assert difference_table.headers[2:4] == ["Paper's benefit", "Cross-work benefit"]
    assert difference_table.rows[0][0] == "Schubert − Wolf"

    text = get_findings(chapter.build_chapter(result))
    assert "of 1 pair with enough works" in text
    assert "A00)" not in text  # a group of one work is no extreme of a range
    [correlation] = (row for row in result.read_rows("correlations", ["Wolf"]) if row["order"] == 3)
    assert f"r = {correlation['r']:.2f}" in text.partition("Group Wolf")[2]


def test_chapter_claims_no_difference_for_result_without_cross_work_columns(run_entropy):
    result = run_entropy(FILES, by="composer", max_order=2)
    result.record["tables"].remove("matched")
    for name in ("entropy", "differences"):
        table = result.read_table(name)
        old_columns = [column for column in table.column_names if "cross_work" not in column]
        pq.write_table(table.select(old_columns), result.get_uri(get_table_path(name)))
    built_chapter = chapter.build_chapter(result)
    assert "Run notegram entropy again" in get_findings(built_chapter)
    assert "clear difference" not in get_findings(built_chapter)
    assert "benefit-by-group" in [figure.name for figure in built_chapter.figures]


def test_findings_explain_missing_benefit_for_single_note(run_entropy):
    result = run_entropy({"one.abc": "X:1\nL:1/4\nK:C\nC|]\n"}, max_order=1)
    assert "baseline has no uncertainty to remove" in get_findings(chapter.build_chapter(result))


def test_corpus_comparison_quotes_stored_and_published_values(run_entropy):
    results = {"All": run_entropy(FILES, max_order=1)}
    results["Half"] = run_entropy(dict(list(FILES.items())[:10]), max_order=1)
    published = entropy.PublishedEntropy(citation="A paper", ce=[1.234], benefit_pct=[21.9])
    results["All"].settings["published"] = published.model_dump()
    comparison = corpus_comparison.build_chapter(results)
    for label, result in results.items():
        benefit = result.read_rows("entropy")[1]["benefit_pct"]
        assert f"{benefit:.1f}% ({label})" in get_findings(comparison)
    tables = [block.rows for block in comparison.body.blocks if hasattr(block, "rows")]
    assert [("All", "A paper", "21.9")] in tables
    assert [figure.name for figure in comparison.figures] == ["corpora-1-ce-by-order"]
    blocks = chapter.build_chapter(results["All"]).body.blocks
    assert any("1.234" in block.rows[0] for block in blocks if hasattr(block, "rows"))
