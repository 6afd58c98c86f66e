"""The summary of a search, for notebooks."""

import pyarrow as pa

from notegram.report import formatting, plotting, works
from notegram.report.forest import Estimate, create_forest_plot
from notegram.report.html import Chapter, Columns, FigureBlock, Section, Table

_MAX_LISTED_MATCHES = 20
_MAX_PLOTTED_WORKS = 16


def build_chapter(matches: pa.Table, summary: str) -> Chapter:
    """Return `summary` as the finding, with the first `matches` and a plot of their counts."""
    labels: Columns = {
        "Work": works.format_work_name,
        "Found": lambda match: formatting.truncate_middle(match["found"]),
    }
    values: Columns = {
        name.capitalize(): lambda match, name=name: formatting.format_integer(match[name])
        for name in ("part", "bar", "note")
    }
    rows = matches.slice(0, _MAX_LISTED_MATCHES).to_pylist()
    table = Table.from_rows("The first occurrences.", rows, labels, values)
    return Chapter([summary], Section("Search", [table, _plot_counts(matches) if rows else None]))


def _plot_counts(matches: pa.Table) -> FigureBlock:
    counts = matches.group_by(["source", "work", "title"], use_threads=False).aggregate(
        [([], "count_all")]
    )
    rows = counts.sort_by([("count_all", "descending")])[:_MAX_PLOTTED_WORKS].to_pylist()
    names = [row["title"] or works.format_work_name(row) for row in rows]
    estimates = [Estimate(row["count_all"]) for row in rows]
    figure = create_forest_plot(names, {"": estimates}, "Occurrences")
    return plotting.create_figure_block(
        "matches-by-work", figure, "The works with the most occurrences."
    )
