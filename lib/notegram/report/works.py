"""The report's account of the used and excluded works, and the bounded sample that it lists."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from notegram.report import formatting, sampling
from notegram.report.formatting import format_count, truncate_middle
from notegram.report.html import Block, Columns, CommandHint, Section, Table
from notegram.report.result_reader import Row, StoredResult
from notegram.report.sampling import TopRows

KIND_NOUNS = {"score": "score", "degrees": "diatonic tune", "text": "text", "tokens": "sequence"}

_WORK_COLUMNS = [
    *("work_id", "source", "work", "title", "composer", "year", "tonic", "mode", "kind"),
    *("group", "chunk", "left_out", "tokens"),
]
_NAME_SORT_KEYS = "source", "work", "work_id"
_LONGEST_WORK_COUNT = 3


@dataclass(frozen=True)
class WorkSample:
    """Some of the used works. Each row has its `position` among all the used works."""

    total_count: int
    random_works: list[Row]
    longest_works: list[Row]
    matches: dict[str, TopRows]
    """For each `--show` text, the works whose source or title contains it."""

    @classmethod
    def from_result(cls, result: StoredResult, kind: str | None = None) -> Self:
        """Sample the used works of `result`, or only those of one `kind`."""
        texts = filter(None, [result.published.get("source"), *result.show])
        matches = {text: TopRows(sampling.MAX_PLOTTED_WORKS, *_NAME_SORT_KEYS) for text in texts}
        random_works = TopRows(sampling.MAX_LISTED_WORKS, "work_id")
        longest_works = TopRows(_LONGEST_WORK_COUNT, "-tokens", *_NAME_SORT_KEYS)
        for works in result.read_parts(f"{result.name}_works", _WORK_COLUMNS):
            works = works.filter(works["left_out"].is_null())
            works = works.filter(pc.equal(works["kind"], kind)) if kind else works
            positions = np.arange(len(works)) + random_works.total_row_count
            works = works.append_column("position", [positions])
            random_works.add_rows(works)
            longest_works.add_rows(works)
            for text, matching_works in matches.items():
                matching_works.add_rows(works.filter(_match_name(works, text)))
        total_count = random_works.total_row_count
        return cls(total_count, random_works.get_rows(), longest_works.get_rows(), matches)

    @property
    def requested_works(self) -> list[Row]:
        """The works to plot for `--show`, taken from each text's matches in turn."""
        match_lists = [matching_works.get_rows() for matching_works in self.matches.values()]
        works_by_id = {work["work_id"]: work for works in match_lists for work in works}
        ids = sampling.interleave_lists([work["work_id"] for work in rows] for rows in match_lists)
        return [works_by_id[work_id] for work_id in ids[: sampling.MAX_PLOTTED_WORKS]]

    @cached_property
    def listed_works(self) -> list[Row]:
        """The random, longest and requested works, sorted by name."""
        works = self.random_works + self.longest_works + self.requested_works
        return _sort_by_name(list({work["work_id"]: work for work in works}.values()))

    def describe_sample(self) -> str:
        """Return a sentence that says that `random_works` is a sample, or "" if it is complete."""
        if len(self.random_works) == self.total_count:
            return ""
        return (
            f"From a random sample of {len(self.random_works):,} of the {self.total_count:,} works."
        )

    def describe_omissions(self, plotted_count: int) -> Iterator[Block]:
        """Yield notes on the `--show` matches that are not among the `plotted_count` works."""
        requested_ids = {work["work_id"] for work in self.requested_works}
        for text, matching_works in self.matches.items():
            match_count = matching_works.total_row_count
            shown = sum(work["work_id"] in requested_ids for work in matching_works.get_rows())
            if not match_count:
                yield f"No work that was used has “{text}” in its file name or title."
            elif shown < match_count:
                yield f"Shown: {shown} of the {match_count:,} works that match “{text}”."
        if plotted_count < self.total_count:
            yield CommandHint(
                "To plot another work:", 'notegram report DIR --show "PART OF ITS NAME"'
            )

    def build_table(self, values: Columns, complete_path: str) -> Table:
        """List the works with the `values` columns. `complete_path` is the file that has all."""
        caption = "The works that were used. Click a heading to sort."
        if len(self.listed_works) < self.total_count:
            caption += (
                f" Shown: {len(self.listed_works):,} of the {self.total_count:,}, which are a"
                " random sample, the longest, and any named with --show."
                f" All are in {complete_path}."
            )
        return Table.from_rows(caption, self.listed_works, _NAME_COLUMNS, values, "sortable works")


def _match_name(works: pa.Table, text: str) -> pa.ChunkedArray:
    in_source, in_title = (
        pc.match_substring(works[name], text, ignore_case=True) for name in ("source", "title")
    )
    return pc.or_kleene(in_source, in_title)


def _sort_by_name(works: list[Row]) -> list[Row]:
    return sorted(works, key=lambda work: [work[key] for key in _NAME_SORT_KEYS])


def _format_source(work: Row) -> str:
    return truncate_middle(work["source"]) + (f" #{work['work']}" if work["work"] > 1 else "")


def format_work_name(work: Row) -> str:
    """Return the title of `work`, if it has one, and its source."""
    source = _format_source(work)
    return f"{truncate_middle(work['title'])} ({source})" if work["title"] else source


_NAME_COLUMNS: Columns = {
    "Title": lambda work: truncate_middle(work["title"]),
    "File": _format_source,
    "Group": lambda work: truncate_middle(work["group"], 40),
}
DETAIL_COLUMNS: Columns = {
    "Composer": lambda work: truncate_middle(work["composer"], 30),
    "Year": lambda work: str(work["year"] or ""),
    "Key": lambda work: formatting.join_sentences(
        formatting.format_pitch(work["tonic"]), work["mode"]
    ),
}


def describe_used_works(result: StoredResult) -> str:
    """Return the count and kind of the used works, as in "47 scores"."""
    kinds = result.record["kinds"]
    noun = KIND_NOUNS[kinds[0]] if len(kinds) == 1 else "work"
    return format_count(result.record["works_used"], noun)


def describe_exclusions(result: StoredResult) -> str:
    """Return a sentence on the excluded works and the failed files, or "" if there are none."""
    total_count = result.record["corpus"]["works"]
    exclusions = [
        f"{format_count(count, 'work')} ({formatting.format_percent(count, total_count)}), {reason}"
        for reason, count in result.record["works_left_out"].items()
    ]
    if failed_count := result.record["corpus"]["files"]["failed"]:
        exclusions.append(f"{format_count(failed_count, 'file')} that could not be read")
    return f"Left out: {'; '.join(exclusions)}." if exclusions else ""


def build_exclusion_table(result: StoredResult, max_group_count: int) -> Table | None:
    """Return the share of excluded works in each of the largest groups, if any is excluded."""
    groups = result.record.get("works_left_out_by_group", {}) if result.by else {}
    if not any(counts["left_out"] for counts in groups.values()):
        return None

    def format_share(group: str) -> str:
        counts = groups[group]
        return formatting.format_fraction(sum(counts["left_out"].values()), counts["works"])

    labels: Columns = {
        "Group": lambda group: truncate_middle(group, 40),
        "Most frequent reason": lambda group: next(iter(groups[group]["left_out"]), ""),
    }
    shown_groups = list(groups)[:max_group_count]
    caption = "Works left out of each group."
    if len(shown_groups) < len(groups):
        caption = f"Works left out of the {len(shown_groups)} largest groups."
    return Table.from_rows(caption, shown_groups, labels, {"Left out": format_share})


def build_works_section(result: StoredResult, blocks: list[Block]) -> Section:
    """Return the closing section of a chapter: a summary, `blocks`, exclusions and settings."""
    corpus = result.record["corpus"]
    statuses = [f"{count:,} {status}" for status, count in corpus["files"].items() if count]
    duplicate_count = corpus["duplicates"]
    summary = formatting.join_sentences(
        f"The corpus has {format_count(corpus['works'], 'work')}",
        f"from {format_count(sum(corpus['files'].values()), 'file')} ({', '.join(statuses)}).",
        f"The analysis used {describe_used_works(result)}.",
        describe_exclusions(result) or "None was left out.",
        f"In the corpus, the notes of {format_count(duplicate_count, 'work')} repeat those of"
        " another."
        if duplicate_count
        else "",
    )
    exclusion_table = build_exclusion_table(result, sampling.MAX_LISTED_GROUPS)
    subsections = [_build_exclusions_section(result), _build_settings_section(result)]
    return Section("Works", [summary, exclusion_table, *blocks, *subsections])


def _build_exclusions_section(result: StoredResult) -> Section | None:
    if not result.record["works_left_out"]:
        return None
    directory_name = f"{result.name}_works"
    sample = TopRows(sampling.MAX_LISTED_EXCLUSIONS, "work_id")
    columns = [*_NAME_SORT_KEYS, "title", "group", "left_out"]
    for works in result.read_parts(directory_name, columns):
        sample.add_rows(works.filter(works["left_out"].is_valid()))
    rows = _sort_by_name(sample.get_rows())
    caption = "Each work with its reason."
    if len(rows) < sample.total_row_count:
        caption = (
            f"A random sample of {len(rows)} of the {sample.total_row_count:,}."
            f" All are in {directory_name}/."
        )
    labels = {**_NAME_COLUMNS, "Reason": lambda work: work["left_out"]}
    table = Table.from_rows(caption, rows, labels, {}, "sortable works")
    return Section("Works left out", [table], collapsed=True)


def _build_settings_section(result: StoredResult) -> Section:
    settings = {key: value for key, value in result.settings.items() if key != "published"}
    settings["corpus fingerprint"] = result.record["corpus"]["fingerprint"]
    settings["notegram version"] = result.record["version"]
    table = Table.from_rows(
        "The settings that reproduce these results.",
        [(key, value) for key, value in settings.items() if value is not None],
        {"Setting": lambda item: item[0], "Value": lambda item: str(item[1])},
        {},
        "settings",
    )
    return Section("Settings", [table], collapsed=True)
