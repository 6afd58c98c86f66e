"""The parts of the report that need no stored results."""

import io
import random

import matplotlib
import pyarrow as pa
import pytest
from matplotlib.text import Text
from PIL import Image

from notegram.report import figure_export, html, plotting, sampling, study
from notegram.report.forest import Estimate, create_forest_plot


@pytest.mark.parametrize("batch_size", [1, 7, 500])
def test_top_rows_do_not_depend_on_order_or_batch_size(batch_size):
    ids = random.Random(batch_size).sample(range(200), 200)
    top_rows = sampling.TopRows(5, "-size", "id")
    for start in range(0, len(ids), batch_size):
        rows = [{"id": id, "size": id % 3} for id in ids[start : start + batch_size]]
        top_rows.add_rows(pa.Table.from_pylist(rows))
    assert [row["id"] for row in top_rows.get_rows()] == [2, 5, 8, 11, 14]
    assert top_rows.total_row_count == 200


def test_rank_groups_puts_requested_groups_before_largest():
    token_counts = {"Bach": 9, "Schubert": 5, "Schumann": 7, "Wolf": 1}
    ranked = sampling.rank_groups(token_counts, ["schu", "WOLF"])
    assert ranked == ["Schumann", "Wolf", "Schubert", "Bach"]


def test_figure_ignores_user_rc_params_and_does_not_parse_mathtext():
    labels = [r"$\nosuchcommand$", "$5 or $6", "_早春\n"]
    with (
        matplotlib.rc_context({"text.usetex": True, "figure.facecolor": "red"}),
        plotting.apply_style(),
    ):
        figure = create_forest_plot(labels, {"Order 1": [Estimate(1, 0, 2)] * 3}, "Benefit")
        png, pdf = figure_export.render_png(figure), figure_export.render_pdf(figure)
        parses_math = {text.get_text(): text.get_parse_math() for text in figure.findobj(Text)}
    assert [parses_math[label] for label in labels[:2]] == [False, False]
    assert Image.open(io.BytesIO(png)).convert("RGB").getpixel((0, 0)) == (255, 255, 255)
    assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf


def test_series_styles_have_distinct_markers():
    assert len({style.marker for style in plotting.SERIES_STYLES}) == len(plotting.SERIES_STYLES)


def test_study_page_links_to_chapters_past_size_limit():
    def make_corpus_report(name):
        body = html.Section("Chapter", [name * (html.MAX_CHAPTER_BYTES // 3)])
        return study.CorpusReport(name, name, [], [html.Chapter([f"Finding {name}."], body)])

    page = study.render_study_page("Study", [], [*map(make_corpus_report, "abcde")]).decode()
    assert len(page) < 10**7
    assert [f"Finding {name}." in page for name in "abcde"] == [True] * 5
    assert [f'href="{name}/report.html"' in page for name in "abcde"] == [False] * 2 + [True] * 3
