"""Completes the public functions' docstrings from the config models."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any

from notegram.config import Config, IngestConfig, describe_option

_SHARED_DESCRIPTIONS = {
    "master": "run on this Spark master; by default only large inputs and SQL use a local Spark",
    "partitions": "run on Spark with this many tasks per stage",
    "scratch_directory": (
        "where the result's files are kept; on a cluster, a location that every executor can reach"
    ),
}
_LINE_WIDTH = 96


def document_options[Function: Callable[..., Any]](
    options_type: type, config_type: type[Config] = IngestConfig
) -> Callable[[Function], Function]:
    """Return a decorator that appends a `Keyword Args` section to a function's docstring.

    Args:
        options_type: The TypedDict of the function's keyword arguments.
        config_type: The model that describes them, apart from those of `IngestConfig`.
    """
    fields = config_type.model_fields | IngestConfig.model_fields
    descriptions = {name: describe_option(field) for name, field in fields.items()}
    descriptions |= _SHARED_DESCRIPTIONS
    lines = [
        textwrap.fill(
            f"{name}: {descriptions[name]}",
            _LINE_WIDTH,
            initial_indent=" " * 4,
            subsequent_indent=" " * 8,
        )
        for name in descriptions
        if name in options_type.__annotations__
    ]

    def append_section(function: Function) -> Function:
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Keyword Args:", *lines])
        return function

    return append_section
