"""Formats numbers, lists and names for display. A null value becomes an empty string."""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby

_MAX_TEXT_LENGTH = 120


def format_fixed(value: float | None, digits: int) -> str:
    """Format `value` with `digits` decimals and thousands separators.

    >>> [format_fixed(value, 1) for value in (-1234.56, -0.01, None, math.inf)]
    ['−1,234.6', '0.0', '', '∞']
    """
    if value is None:
        return ""
    format_spec = f"z,.{digits}f" if abs(value) < 1e15 else ".2e"
    return format(value, format_spec).replace("-", "−").replace("inf", "∞")


def format_integer(value: float | None) -> str:
    return format_fixed(value, 0)


def format_significant(value: float | None, digits: int = 3) -> str:
    """Format `value` with `digits` significant digits, or more before the decimal point.

    >>> [format_significant(value) for value in (56.349, 0.5, 1234.5, 6.2e-7)]
    ['56.3', '0.500', '1,234', '6.2e−07']
    """
    if not value or math.isinf(value):
        return format_integer(value)
    if not 1e-3 <= abs(value) < 1e6:
        return f"{value:.1e}".replace("-", "−")
    return format_fixed(value, max(digits - 1 - math.floor(math.log10(abs(value))), 0))


def format_with_error(value: float | None, standard_error: float | None) -> str:
    """Format `value` rounded to the first significant digit of `standard_error`.

    >>> [format_with_error(*pair) for pair in [(0.75331, 0.00063), (56.3, 1.2), (8.6e-7, 1.6e-7)]]
    ['0.7533 ± 0.0006', '56 ± 1', '8.6e−07 ± 1.6e−07']
    """
    if value is None or not standard_error or not math.isfinite(standard_error):
        return format_significant(value)
    if not 1e-5 <= standard_error < 1e5:
        return f"{format_significant(value)} ± {format_significant(standard_error)}"
    digits = max(-math.floor(math.log10(standard_error)), 0)
    return f"{format_fixed(value, digits)} ± {format_fixed(standard_error, digits)}"


def format_percent(count: int, total: int) -> str:
    """Format `count / total` as a percentage that is 0% or 100% only if it is exactly so.

    >>> [format_percent(*pair) for pair in [(11, 13), (1, 1000), (999, 1000), (0, 0)]]
    ['85%', '<1%', '>99%', '']
    """
    if not total:
        return ""
    text = f"{count / total:.0%}"
    return {"0%": "<1%", "100%": ">99%"}.get(text, text) if 0 < count < total else text


def format_fraction(count: int, total: int) -> str:
    """Format `count / total` as in "85% (11 of 13)"."""
    return f"{format_percent(count, total)} ({count:,} of {total:,})" if total else ""


def format_range(low: float | None, high: float | None, digits: int = 1) -> str:
    """Format an interval as in "6.3 to 7.2"."""
    return "" if low is None else f"{format_fixed(low, digits)} to {format_fixed(high, digits)}"


def format_estimate(value: float | None, low: float | None, high: float | None) -> str:
    """Format `value` and its confidence interval as in "6.7 (6.3 to 7.2)"."""
    return format_fixed(value, 1) + ("" if low is None else f" ({format_range(low, high)})")


def format_p_value(p_value: float | None) -> str:
    return "< 0.001" if p_value is not None and p_value < 0.001 else format_fixed(p_value, 3)


def format_count(count: int, noun: str) -> str:
    """Format `count` with the singular or plural of `noun`, as in "1,200 works"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(items: Iterable[str]) -> str:
    """Join at least one item as in "a, b and c"."""
    *leading_items, last_item = items
    return f"{', '.join(leading_items)} and {last_item}" if leading_items else last_item


def format_orders(orders: Sequence[int]) -> str:
    """Format ascending n-gram `orders`, abbreviating consecutive ones.

    >>> format_orders([2]), format_orders([1, 2, 3, 5, 6])
    ('order 2', 'orders 1 to 3, 5 and 6')
    """
    items = []
    for _, pairs in groupby(enumerate(orders), lambda pair: pair[1] - pair[0]):
        run = [str(order) for _, order in pairs]
        items += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else run
    return f"order{'s' * (len(orders) > 1)} {format_list(items)}"


def describe_viewpoint(viewpoint_name: str) -> str:
    """Return a sentence that says what a note's symbol is, or "" for the viewpoint `paper`.

    >>> describe_viewpoint("scale_degree+duration")
    'Here a note stands for its scale degree and duration alone.'
    """
    names = [name.strip().lower().replace("_", " ") for name in viewpoint_name.split("+")]
    return "" if names == ["paper"] else f"Here a note stands for its {format_list(names)} alone."


def format_pitch(pitch_name: str | None) -> str:
    """Replace the ASCII accidentals of `pitch_name` with music symbols.

    >>> format_pitch("B-4"), format_pitch("F#"), format_pitch(None)
    ('B♭4', 'F♯', '')
    """
    return (pitch_name or "").replace("-", "♭").replace("#", "♯")


def capitalize_first(text: str) -> str:
    """Capitalise the first letter of `text`, unless it begins with the acronym nGCA."""
    return text if text.startswith("nGCA") else text[:1].upper() + text[1:]


def truncate_middle(text: str | None, max_length: int = _MAX_TEXT_LENGTH) -> str:
    """Shorten `text` in the middle, because file names and titles often differ only at the ends.

    >>> truncate_middle("String Quartet, movement 3", 12)
    'String…ent 3'
    """
    if not text or len(text) <= max_length:
        return text or ""
    return f"{text[: max_length // 2]}…{text[-((max_length - 1) // 2) :]}"


def join_sentences(*sentences: str) -> str:
    """Join the non-empty `sentences` with spaces."""
    return " ".join(filter(None, sentences))
