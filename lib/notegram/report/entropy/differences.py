"""The differences between pairs of groups at matched size."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from notegram.report import formatting, sampling
from notegram.report.entropy.measures import CROSS_WORK, PAPER, Measure
from notegram.report.html import Columns, Table
from notegram.report.result_reader import Row, StoredResult

NOT_AVAILABLE = "n/a"
MISSING_VALUE_NOTE = (
    "A pair has no interval if a sample has too few works, and n/a if whole works give no samples"
    " of about equal size or a baseline has no uncertainty."
)


@dataclass(frozen=True)
class Differences:
    groups: list[str]
    pairs: list[dict[int, Row]]
    """For each compared pair of `groups`, its row at each order. Higher-ranked groups are first."""

    @classmethod
    def from_result(cls, result: StoredResult, groups: list[str]) -> Self:
        """Read the pairs of `groups`, which are in rank order."""
        pairs: dict[tuple[int, ...], dict[int, Row]] = {}
        names = pa.array(groups)
        for batch in result.iterate_batches("differences"):
            is_kept = pc.and_(pc.is_in(batch["group_a"], names), pc.is_in(batch["group_b"], names))
            for row in batch.filter(is_kept).to_pylist():
                ranks = sorted(map(groups.index, (row["group_a"], row["group_b"])), reverse=True)
                pairs.setdefault(tuple(ranks), {})[row["order"]] = row
        return cls(groups, [pairs[ranks] for ranks in sorted(pairs)])

    def build_tables(self, group_count: int) -> list[Table]:
        """Return a table for each measure. `self.groups` are among `group_count` groups."""
        notes = formatting.join_sentences(
            "* marks an interval that excludes zero. The intervals are not corrected for the",
            "number of comparisons: about 1 in 20 would be marked by chance.",
            MISSING_VALUE_NOTE,
            sampling.describe_shown_groups(len(self.groups), group_count),
        )
        if not self.pairs:
            return []
        measures = [CROSS_WORK, PAPER] if "cross_work_difference" in self.pairs[0][1] else [PAPER]
        return [self._build_table(m, notes if m == measures[0] else "") for m in measures]

    def _build_table(self, measure: Measure, caption_suffix: str) -> Table:
        def format_cell(order: int, rows: dict[int, Row]) -> str:
            difference = measure.get_difference(rows[order])
            text = difference.format_cell() or NOT_AVAILABLE
            return text.replace(" (", "*\n(" if difference.sign else "\n(")

        def format_sizes(rows: dict[int, Row]) -> str:
            row = rows[max(rows)]
            a, b = (row[f"{measure.column_prefix}tokens_{side}"] for side in "ab")
            return f"{a:,} and\n{b:,}"

        labels: Columns = {
            "First group": lambda rows: formatting.truncate_middle(rows[1]["group_a"], 40),
            "Second group": lambda rows: formatting.truncate_middle(rows[1]["group_b"], 40),
        }
        values: Columns = {
            **{f"Order {order}": partial(format_cell, order) for order in self.pairs[0]},
            f"Tokens at order {max(self.pairs[0])}": format_sizes,
        }
        caption = formatting.join_sentences(
            f"{measure.label}: the first group's minus the second's, in percentage points, with",
            "its 95% interval, at the largest size that both reach.",
            caption_suffix,
        )
        pairs = sorted(self.pairs, key=lambda rows: measure.get_difference(rows[1]).sign is None)
        return Table.from_rows(caption, pairs, labels, values, "sortable")
