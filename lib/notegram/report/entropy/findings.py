"""The findings about one corpus or group, as sentences."""

from collections.abc import Iterator
from statistics import fmean

from notegram.algorithms.benefit import SIGNIFICANCE_LEVEL
from notegram.report import formatting, works
from notegram.report.entropy import orders
from notegram.report.entropy.intervals import IntervalResults
from notegram.report.entropy.measures import CROSS_WORK, PAPER, Measure, has_disagreement
from notegram.report.entropy.orders import MAX_QUOTED_ORDER
from notegram.report.formatting import format_count, format_fixed, join_sentences
from notegram.report.result_reader import Row, StoredResult, drop_null_rows

FORMAT_1_NOTICE = (
    "An earlier release computed these results without the cross-work benefit, so repeats and"
    " duplicates may inflate them. Run notegram entropy again to get it."
)
_MIN_TOKENS_PER_CONTEXT = 5
_SIGN_PHRASES = {1: "lies above zero", 0: "includes zero", -1: "lies below zero"}


def describe_corpus(
    result: StoredResult, curve: list[Row], intervals: IntervalResults
) -> list[str]:
    """Return the findings of a `result` without groups, from its `curve` and `intervals`."""
    noun = orders.get_token_noun(result)
    first, last = curve[0], curve[: MAX_QUOTED_ORDER + 1][-1]
    return [
        f"In {works.describe_used_works(result)} ({format_count(first['tokens'], noun)}), the"
        f" uncertainty of a {noun} is {format_fixed(first['ce'], 2)} bits with no context, and"
        f" {format_fixed(last['ce'], 2)} bits given the {format_count(last['order'], noun)}"
        " before it.",
        *describe_benefits(curve, noun),
        _describe_sparseness(curve),
        describe_first_intervals(intervals),
        _compare_published(result, curve),
    ]


def describe_benefits(curve: list[Row], noun: str) -> Iterator[str]:
    """Yield the findings on both benefits of `curve`, whose tokens are called `noun`."""
    if not (values := _format_benefits(PAPER, curve)):
        yield "No predictive benefit can be given: the baseline has no uncertainty to remove."
        return
    yield (
        f"The predictive benefit, which is the share of the uncertainty that one more {noun} of"
        f" context removes beyond chance, is {values}. {_describe_confidence(PAPER, curve)}"
    )
    if not orders.has_cross_work(curve):
        yield FORMAT_1_NOTICE
    elif values := _format_benefits(CROSS_WORK, curve):
        yield (
            "The cross-work benefit, which leaves out what a work repeats of itself or of a"
            f" duplicate, is {values}. {_describe_confidence(CROSS_WORK, curve)}"
        )
        yield describe_disagreement(curve)
    else:
        yield "There is no cross-work benefit: it needs different works that share contexts."


def _format_benefits(measure: Measure, curve: list[Row]) -> str:
    rows = drop_null_rows(curve[1 : MAX_QUOTED_ORDER + 1], measure.name)
    values = [f"{format_fixed(row[measure.name], 1)}% at order {row['order']}" for row in rows]
    return formatting.format_list(values) if values else ""


def _describe_confidence(measure: Measure, curve: list[Row]) -> str:
    clauses = [
        f"{phrase} at {formatting.format_orders(matching_orders)}"
        for sign, phrase in _SIGN_PHRASES.items()
        if (matching_orders := [r["order"] for r in curve if measure.get_benefit(r).sign == sign])
    ]
    if not clauses:
        return "There are too few works for its confidence interval."
    return f"Its 95% interval {'; it '.join(clauses)}."


def describe_disagreement(curve: list[Row]) -> str:
    """Name the orders of `curve` at which the two measures' intervals lead to other conclusions."""
    rows = [r for r in curve if has_disagreement(PAPER.get_benefit(r), CROSS_WORK.get_benefit(r))]
    if not rows:
        return ""
    return (
        f"The two measures disagree at {formatting.format_orders([row['order'] for row in rows])}."
        " Only the cross-work benefit shows whether a context predicts beyond the work it is in."
    )


def _describe_sparseness(curve: list[Row]) -> str:
    rows = [row for row in curve[1:] if _MIN_TOKENS_PER_CONTEXT * row["contexts"] > row["tokens"]]
    if not rows:
        return ""
    return (
        f"At {formatting.format_orders([row['order'] for row in rows])} a context occurs fewer than"
        f" {_MIN_TOKENS_PER_CONTEXT} times on average, so low entropies there reflect the small"
        " size of the corpus."
    )


def describe_first_intervals(intervals: IntervalResults) -> str:
    """Say how the paper's benefit depends on the first interval of a context."""
    return join_sentences(_compare_small_intervals(intervals), *_describe_correlations(intervals))


def _compare_small_intervals(intervals: IntervalResults) -> str:
    """Make the paper's comparison of small and medium intervals at order 2."""
    rows = drop_null_rows(intervals.rows_by_order.get(2, []), "benefit_pct")
    benefits = {row["interval"]: row["benefit_pct"] for row in rows}
    small, medium = ("1", "234") if intervals.is_diatonic else ("123", "456")
    if not benefits.keys() >= {*small, *medium}:
        return ""
    small_mean, medium_mean = (fmean(benefits[key] for key in keys) for keys in (small, medium))
    small_name, medium_name = (
        ("a step", "a third to a fifth")
        if intervals.is_diatonic
        else ("1 to 3 semitones", "4 to 6")
    )
    return (
        f"At order 2 the benefit averages {format_fixed(small_mean, 1)}% after an interval of"
        f" {small_name}, and {format_fixed(medium_mean, 1)}% after {medium_name}."
    )


def _describe_correlations(intervals: IntervalResults) -> Iterator[str]:
    for row in intervals.correlations:
        if 2 < row["order"] <= MAX_QUOTED_ORDER:
            direction = "rises" if row["r"] > 0 else "falls"
            verb = direction if row["p"] < SIGNIFICANCE_LEVEL else "shows no significant trend"
            p = formatting.format_p_value(row["p"])
            yield (
                f"At order {row['order']} the benefit {verb} with the size of the first interval"
                f" (r = {format_fixed(row['r'], 2)}, p {p if p[0] == '<' else f'= {p}'})."
            )


def _compare_published(result: StoredResult, curve: list[Row]) -> str:
    differences = [
        abs(row["benefit_pct"] - value)
        for row in drop_null_rows(curve, "benefit_pct")
        if (value := orders.get_published_value(result, "benefit_pct", row["order"])) is not None
    ]
    if not differences:
        return ""
    return (
        f"The largest gap from the published benefits ({result.published['citation']}) is"
        f" {max(differences):.1f} percentage points."
    )
