"""The analyses, from which the CLI's subcommands, study files and the report follow."""

from collections.abc import Callable
from typing import Any, NamedTuple

# Lazy, so that `notegram --help` imports no analysis.
lazy from notegram.commands import entropy, surprisal, zipf
lazy from notegram.commands.analysis import Analysis

type AnalysisLoader = Callable[[], Analysis[Any]]


class Registration(NamedTuple):
    summary: str
    """The subcommand's line in `notegram --help`."""
    load: AnalysisLoader


ANALYSES: dict[str, Registration] = {}
"""By name, in the order of the report's chapters."""


def register_analysis(name: str, summary: str, load: AnalysisLoader) -> None:
    """Make an analysis available everywhere.

    Args:
        name: Must equal the analysis's `name`.
        summary: One sentence for `--help`.
        load: Returns the analysis. It is called only when the analysis is used.
    """
    ANALYSES[name] = Registration(summary, load)


register_analysis(
    "entropy",
    "Conditional entropy, and the predictive benefit of each n-gram order.",
    lambda: entropy.ANALYSIS,
)
register_analysis(
    "zipf", "Zipf's and Heaps' laws over notes, g-chords and nGCA units.", lambda: zipf.ANALYSIS
)
register_analysis(
    "surprisal",
    "Each note's information content and entropy under a predictive model.",
    lambda: surprisal.ANALYSIS,
)
