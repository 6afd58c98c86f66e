"""The findings of the Zipf chapter. Each function returns a paragraph, or "" if none applies."""

from notegram.algorithms.zipf_thresholds import MIN_TYPE_COUNT
from notegram.report.formatting import (
    format_count,
    format_integer,
    format_list,
    format_percent,
    format_range,
    format_significant,
    join_sentences,
    truncate_middle,
)
from notegram.report.result_reader import Row, drop_null_rows, group_rows
from notegram.report.zipf.kind_results import KindResults
from notegram.report.zipf.likelihoods import describe_likelihood_ratios
from notegram.report.zipf.tables import format_pass_interval
from notegram.report.zipf.unit_rows import filter_by_unit, format_unit, sort_by_unit

_MAX_SIZE_RATIO = 2
_OUTCOME_VERBS = {"pass": "passes", "fail": "fails", "undetermined": "is undetermined"}


def build_findings(results: KindResults) -> list[str]:
    """Return the findings for one kind of work."""
    return [
        _describe_pass_rates(results),
        _describe_pooled_tests(results),
        _describe_repeated_runs(results),
        _describe_better_fits(results),
        describe_likelihood_ratios(results),
        _describe_exponents(results),
        _describe_monophony(results),
        _describe_null_model(results),
        _describe_groups(results),
        _describe_published_rates(results),
    ]


def _describe_pass_rates(results: KindResults) -> str:
    totals, noun = results.real_totals, results.noun
    if not (tested_count := totals[0]["tested"]):
        return f"No single {noun} has the {results.min_size_text} that the tail tests require."
    if tested_count == 1:
        scope = f"In the one {noun} that is long enough," if results.works.total_count > 1 else ""
        outcomes = _format_outcomes(sort_by_unit(results.tested_rows))
        return join_sentences(scope, f"Voitalov's test for a power law {outcomes}.")
    rates = (
        f"{format_percent(row['passed'], row['tested'])} ({format_pass_interval(row)})"
        f" for {format_unit(row)}"
        for row in totals
    )
    effective_size = totals[0]["effective_tested"]
    duplicate_note = (
        f", which count each group of duplicates as one block (an effective {effective_size:,.1f}"
        f" {noun}s)"
    )
    undetermined_count = sum(row["undetermined"] for row in totals)
    undetermined_note = f"Undetermined outcomes ({undetermined_count:,}) count as not passing."
    return join_sentences(
        f"Of the {tested_count:,} {noun}s with at least {results.min_size_text}, the share that"
        f" passes Voitalov's test for a power law is {format_list(rates)}."
        f" In brackets are 95% intervals{duplicate_note if effective_size < tested_count else ''}.",
        undetermined_note if undetermined_count else "",
    )


def _describe_pooled_tests(results: KindResults) -> str:
    groups = results.tested_pool_rows
    if not groups or results.works.total_count == 1:
        return ""
    if len(groups) == 1:
        [(group, rows)] = groups.items()
        scope = f"of {truncate_middle(group)} " if len(results.rows_by_group) > 1 else ""
        return (
            f"With all the {results.noun}s {scope}pooled, Voitalov's test for a power law"
            f" {_format_outcomes(rows)}."
        )
    counts = (
        f"{sum(row['power_law'] == 'pass' for row in rows):,} for {format_unit(rows[0])}"
        for rows in zip(*groups.values(), strict=True)
    )
    return (
        f"Of the {len(groups):,} groups with at least {results.min_size_text}, the number whose"
        f" pooled {results.noun}s pass Voitalov's test is {format_list(counts)}."
    )


def _format_outcomes(rows: list[Row]) -> str:
    return ", and ".join(
        f"{_OUTCOME_VERBS[outcome]} for {format_list(map(format_unit, unit_rows))}"
        for outcome, unit_rows in group_rows(rows, "power_law").items()
    )


def _describe_repeated_runs(results: KindResults) -> str:
    totals = drop_null_rows(results.real_totals, "run_pass_pct")
    if not totals or results.run_count == 1:
        return ""
    rates = (f"{format_integer(row['run_pass_pct'])}% for {format_unit(row)}" for row in totals)
    unstable_count = sum(row["unstable_count"] for row in totals)
    return (
        f"The test is randomized. Over {results.run_count} runs, the share that passes averages"
        f" {format_list(rates)}; {unstable_count:,} of the {sum(row['tested'] for row in totals):,}"
        " outcomes differ between runs."
    )


def _describe_better_fits(results: KindResults) -> str:
    totals = [row for row in results.real_totals if row["fitted"]]
    if not totals:
        return f"No {results.noun} has the {MIN_TYPE_COUNT} different units that a fit needs."
    if results.works.total_count == 1:
        laws = {1: "Zipf–Mandelbrot", 0: "the stretched exponential"}
        clauses = [
            f"{laws[count]} for {format_list(map(format_unit, rows))}"
            for count, rows in group_rows(totals, "zipf_mandelbrot_better").items()
        ]
        return f"The curve that fits better is {', and '.join(clauses)}."
    clauses = [
        f"in {row['zipf_mandelbrot_better']:,} of {format_count(row['fitted'], results.noun)}"
        f" for {format_unit(row)}"
        for row in totals
    ]
    return (
        "Zipf's law (Zipf–Mandelbrot) fits better than a stretched exponential"
        f" {format_list(clauses)}."
    )


def _describe_exponents(results: KindResults) -> str:
    exponents = [
        f"{format_significant(z)} for {format_unit(row)}"
        for row in results.real_totals
        if (z := results.compute_median(row, "z")) is not None
    ]
    if not exponents:
        return ""
    subject = "The exponent z" if results.works.total_count == 1 else "The median exponent z"
    return join_sentences(
        f"{subject} is {format_list(exponents)}.", results.works.describe_sample()
    )


def _describe_monophony(results: KindResults) -> str:
    pools = results.plotted_pools
    if len(pools) < len(results.rows_by_group) or not all(pool.is_monophonic for pool in pools):
        return ""
    return "No two notes begin together, so the g-chords are the notes themselves."


def _describe_null_model(results: KindResults) -> str:
    clauses = []
    for shuffled in results.totals:
        [real] = filter_by_unit(results.totals, shuffled | {"model": "real"})
        if shuffled is not real and (changes := _list_changes(results, real, shuffled)):
            clauses.append(f"for {format_unit(real)}, {format_list(changes)}")
    return f"With the notes of each score shuffled: {'; '.join(clauses)}." if clauses else ""


def _list_changes(results: KindResults, *rows: Row) -> list[str]:
    def format_medians(column: str) -> list[str]:
        return [format_significant(results.compute_median(row, column)) for row in rows]

    pairs = {
        "the pass rate": [format_percent(row["passed"], row["tested"]) for row in rows],
        "the median z": format_medians("z"),
        "Heaps' exponent": format_medians("heaps_nu"),
    }
    return [f"{name} goes from {' to '.join(pair)}" for name, pair in pairs.items() if all(pair)]


def _describe_groups(results: KindResults) -> str:
    """Give the range of the pooled z, which depends on size, over groups of similar size only."""
    if len(results.rows_by_group) < 2:
        return ""
    pools = drop_null_rows((rows[1] for rows in results.tested_pool_rows.values()), "z")
    if not (similar_pools := _select_similar_sizes(pools)):
        return (
            f"The groups by {results.result.by} are not compared: the pooled z depends on size, and"
            f" no two fitted groups with at least {results.min_size_text} are within a factor of"
            f" {_MAX_SIZE_RATIO} in size."
        )
    ranked = sorted(similar_pools, key=lambda row: (row["z"], row["group"]))
    minimum, maximum = (
        f"{format_significant(row['z'])} ({truncate_middle(row['group'])})"
        for row in (ranked[0], ranked[-1])
    )
    sizes = format_range(similar_pools[-1]["tokens"], similar_pools[0]["tokens"], 0)
    return (
        f"In {len(ranked):,} of the {len(results.rows_by_group):,} groups by {results.result.by},"
        f" which have similar sizes ({sizes} {format_unit(ranked[0])}), the pooled z runs from"
        f" {minimum} to {maximum}."
    )


def _select_similar_sizes(pools: list[Row]) -> list[Row]:
    """Return the largest `pools`, at least two, whose sizes are within `_MAX_SIZE_RATIO`."""
    by_size = sorted(pools, key=lambda row: -row["tokens"])
    for index, largest in enumerate(by_size):
        min_size = largest["tokens"] / _MAX_SIZE_RATIO
        if len(similar := [row for row in by_size[index:] if row["tokens"] >= min_size]) > 1:
            return similar
    return []


def _describe_published_rates(results: KindResults) -> str:
    rates = [
        f"{rate:g}% for {format_unit(row)}"
        for row in results.totals
        if (rate := results.get_published(row, "pass_pct")) is not None
    ]
    if not rates:
        return ""
    citation = results.result.published["citation"]
    return f"The published pass rates ({citation}) are {format_list(rates)}."
