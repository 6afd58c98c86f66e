"""The results by a context's first interval, with their t-tests and correlations."""

from dataclasses import dataclass
from functools import partial
from typing import Self

from notegram.report import formatting
from notegram.report.entropy import figures
from notegram.report.entropy.orders import ORDER_COLUMN
from notegram.report.html import Block, Columns, Section, Table
from notegram.report.result_reader import Row, StoredResult, drop_null_rows, group_rows

_VERDICT_SIGNS = {"higher": "+", "lower": "−", "not significant": "0"}
_CHROMATIC_ENCODING = (
    "Melodies are transposed to C, and each pair by octaves to begin in the middle one."
)
_DIATONIC_ENCODING = (
    "Each pair is moved by octaves to begin in the tune's opening one; arrows mark others."
)
_T_TEST_CAVEAT = (
    "These t-tests compare shuffles of the same corpus. They measure only the noise of the"
    " shuffling, and do not say whether other music would show the same differences."
)


@dataclass(frozen=True)
class IntervalResults:
    """The results of one group. They are empty unless the symbols are pitches."""

    group: str
    is_diatonic: bool
    encoding_description: str
    transitions: list[Row]
    rows_by_order: dict[int, list[Row]]
    correlations: list[Row]
    t_tests_by_order: dict[int, list[Row]]

    @classmethod
    def from_result(cls, result: StoredResult, groups: list[str]) -> list[Self]:
        """Read the results of each of `groups`."""
        is_diatonic = result.record["kinds"] == ["degrees"]
        is_shifted = result.settings["viewpoint"].strip().lower() == "paper"
        encoding = _DIATONIC_ENCODING if is_diatonic else _CHROMATIC_ENCODING
        transitions, intervals, correlations, t_tests = (
            group_rows(result.read_rows(name, groups), "group") if result.has_table(name) else {}
            for name in ("transitions", "intervals", "correlations", "ttests")
        )
        return [
            cls(
                group,
                is_diatonic,
                encoding if is_shifted else "",
                [row for row in transitions.get(group, []) if row["context"] != "*"],
                group_rows(intervals.get(group, []), "order"),
                drop_null_rows(correlations.get(group, []), "r"),
                group_rows(t_tests.get(group, []), "order"),
            )
            for group in groups
        ]

    def build_blocks(self, name_prefix: str, max_plotted_order: int) -> list[Block]:
        """Return the tables, and figures up to `max_plotted_order` named with `name_prefix`."""
        blocks: list[Block] = []
        if self.transitions:
            name, description = f"{name_prefix}transitions", self.encoding_description
            blocks = [
                figures.plot_transitions(name, self.transitions, self.is_diatonic, description)
            ]
        for order, rows in self.rows_by_order.items():
            if order <= max_plotted_order and sum(row["interval"] != "*" for row in rows) > 1:
                name = f"{name_prefix}ce-by-interval-order-{order}"
                blocks.append(figures.plot_ce_by_interval(name, rows, self.is_diatonic))
        if self.rows_by_order:
            blocks += [self._build_benefit_table(max_plotted_order)]
            blocks += [self._build_correlation_table(), *self._build_t_test_blocks()]
        return blocks

    def _build_benefit_table(self, max_plotted_order: int) -> Table:
        def format_cell(interval: str, order: int) -> str:
            rows = (row for row in self.rows_by_order[order] if row["interval"] == interval)
            return next((formatting.format_fixed(row["benefit_pct"], 1) for row in rows), "")

        is_truncated = max(self.rows_by_order) > max_plotted_order
        caption = formatting.join_sentences(
            "Predictive benefit in per cent, by the first interval of the context,",
            f"in {'scale steps' if self.is_diatonic else 'semitones'}.",
            f"Orders above {max_plotted_order} have no figure." if is_truncated else "",
        )
        values = {name: partial(format_cell, name) for name in ["*", *map(str, range(13))]}
        return Table.from_rows(caption, self.rows_by_order, {"Order": str}, values)

    def _build_correlation_table(self) -> Table:
        values: Columns = {
            "Pearson's r": lambda row: formatting.format_fixed(row["r"], 2),
            "Degrees of freedom": lambda row: str(row["df"]),
            "p": lambda row: formatting.format_p_value(row["p"]),
        }
        caption = "The correlation between the size of the first interval and the benefit in bits."
        return Table.from_rows(caption, self.correlations, ORDER_COLUMN, values)

    def _build_t_test_blocks(self) -> list[Block]:
        if not self.t_tests_by_order:
            return ["There are no t-tests: they need two intervals and two sampled runs."]
        first, *others = (_build_t_test_matrix(*item) for item in self.t_tests_by_order.items())
        section = Section("The same tests at higher orders", [*others], collapsed=True)
        return [first, _T_TEST_CAVEAT, section if others else None]


def _build_t_test_matrix(order: int, tests: list[Row]) -> Table:
    signs = {(t["interval_a"], t["interval_b"]): _VERDICT_SIGNS[t["verdict"]] for t in tests}
    rows, columns = (sorted(set(intervals)) for intervals in zip(*signs, strict=True))

    def format_cell(column: int, row: int) -> str:
        return signs.get((row, column), "")

    caption = (
        f"Differences between first intervals at order {order}. +: the row's benefit is higher than"
        " the column's; −: lower; 0: no significant difference (unpaired t-tests, p < 0.05 after"
        " Bonferroni's correction)."
    )
    values = {str(column): partial(format_cell, column) for column in columns}
    return Table.from_rows(caption, rows, {"Interval": str}, values, "matrix")
