"""The section that compares the Zipf results of the `--by` groups."""

from itertools import chain

from notegram.report import formatting, plotting, sampling
from notegram.report.forest import create_forest_plot
from notegram.report.html import Columns, FigureBlock, Section, Table
from notegram.report.zipf.exponent_figures import get_pass_estimate
from notegram.report.zipf.kind_results import KindResults
from notegram.report.zipf.tables import OUTCOME_COLUMNS, UNIT_COLUMN
from notegram.report.zipf.unit_rows import drop_shuffled, format_unit_label


def build_group_section(results: KindResults) -> Section | None:
    """Return the section, or None if the analysis of `results` had no `--by`."""
    if not results.result.by:
        return None
    return Section("The groups side by side", [_plot_pass_rates(results), _build_table(results)])


def _plot_pass_rates(results: KindResults) -> FigureBlock | None:
    tested_groups = [group for group, rows in results.rows_by_group.items() if rows[0]["tested"]]
    if not (groups := tested_groups[: sampling.MAX_COMPARED_GROUPS]):
        return None
    group_rows = (drop_shuffled(results.rows_by_group[group]) for group in groups)
    panels = {
        format_unit_label(rows[0]): list(map(get_pass_estimate, rows))
        for rows in zip(*group_rows, strict=True)
    }
    x_label = f"{results.noun.capitalize()}s that pass Voitalov's test (%)"
    return plotting.create_figure_block(
        f"{results.figure_prefix}pass-rates-by-group",
        create_forest_plot(groups, panels, x_label, is_percentage=True),
        f"The pass rate of each group that has tested {results.noun}s, with its 95% interval.",
        sampling.describe_shown_groups(len(groups), len(tested_groups)),
    )


def _build_table(results: KindResults) -> Table:
    groups = list(results.rows_by_group.values())[: sampling.MAX_LISTED_GROUPS]
    caption = formatting.join_sentences(
        "Each group's works pooled, and their individual outcomes. The pooled z depends on the",
        "number of tokens, so compare it only between groups of similar size.",
        sampling.describe_shown_groups(len(groups), len(results.rows_by_group)),
    )
    labels = {"Group": lambda row: formatting.truncate_middle(row["group"], 60), **UNIT_COLUMN}
    values: Columns = {
        "Works": lambda row: formatting.format_integer(row["works"]),
        "Tokens": lambda row: formatting.format_integer(row["tokens"]),
        "Pooled z": lambda row: formatting.format_significant(row["z"]),
        "Pooled test": lambda row: row["power_law"] or "",
        **OUTCOME_COLUMNS,
    }
    return Table.from_rows(caption, chain.from_iterable(groups), labels, values, "sortable")
