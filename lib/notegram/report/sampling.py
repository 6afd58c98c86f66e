"""Bounded, order-independent choices of the works and groups that a report shows."""

from collections.abc import Iterable
from itertools import zip_longest

import pyarrow as pa
import pyarrow.compute as pc

from notegram.report.result_reader import Row

MAX_LISTED_WORKS = 1000
MAX_LISTED_EXCLUSIONS = 200
MAX_PLOTTED_WORKS = 8
MAX_LISTED_GROUPS = 250
MAX_COMPARED_GROUPS = 16
MAX_DETAILED_GROUPS = 3


class TopRows:
    """The first rows, in sort order, of a stream of tables.

    Args:
        max_row_count: How many rows to keep.
        sort_keys: Column names that together are unique; a leading `-` sorts in descending order.
            `work_id` is a hash, so sorting by it gives a uniform sample.
    """

    def __init__(self, max_row_count: int, *sort_keys: str) -> None:
        self._max_row_count = max_row_count
        self._sort_keys = [
            (key.lstrip("-"), "descending" if key[0] == "-" else "ascending") for key in sort_keys
        ]
        self._top_tables: list[pa.Table] = []
        self.total_row_count = 0
        """The number of rows added so far."""

    def add_rows(self, table: pa.Table) -> None:
        if len(table):
            self.total_row_count += len(table)
            candidates = pa.concat_tables([*self._top_tables, table]).combine_chunks()
            indices = pc.select_k_unstable(candidates, self._max_row_count, self._sort_keys)
            self._top_tables = [candidates.take(indices)]

    def get_rows(self) -> list[Row]:
        return [row for table in self._top_tables for row in table.to_pylist()]


def interleave_lists[Item](lists: Iterable[list[Item]]) -> list[Item]:
    """Return the distinct items of `lists` in round-robin order.

    >>> interleave_lists([[1, 2, 3], [4, 1]])
    [1, 4, 2, 3]
    """
    items = (item for column in zip_longest(*lists) for item in column if item is not None)
    return list(dict.fromkeys(items))


def rank_groups(token_counts: dict[str, int], show: list[str]) -> list[str]:
    """Order groups: first those whose name contains a text in `show`, then by descending size."""
    by_size = sorted(token_counts, key=lambda group: (-token_counts[group], group))
    matches = ([group for group in by_size if text.lower() in group.lower()] for text in show)
    return list(dict.fromkeys(interleave_lists(matches) + by_size))


def describe_shown_groups(shown_count: int, group_count: int) -> str:
    """Return a sentence that says that some groups are omitted, or "" if none is."""
    if shown_count >= group_count:
        return ""
    return (
        f"Shown: {shown_count} of the {group_count:,} groups, "
        "the largest or those named with --show."
    )
