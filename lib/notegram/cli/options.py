"""Generates command-line options from the fields of a config model."""

from argparse import ArgumentParser
from collections.abc import Collection
from types import NoneType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from notegram.config import Config, describe_option, format_option


def add_config_options(
    parser: ArgumentParser, title: str, model: type[Config], exclude: Collection[str] = ()
) -> None:
    """Add an option for each field of `model`. An option that is not given has the value None.

    Args:
        parser: The parser of a subcommand.
        title: The heading of these options in `--help`.
        model: Its validators, not the parser, check ranges and supply defaults.
        exclude: The names of the fields to skip.
    """
    group = parser.add_argument_group(title)
    for name, field in model.model_fields.items():
        if name not in exclude:
            group.add_argument(format_option(name), **_get_argument_settings(field))


def _get_argument_settings(field: FieldInfo) -> dict[str, Any]:
    value_type: Any = field.annotation
    if get_origin(value_type) is Union:
        value_type = next(member for member in get_args(value_type) if member is not NoneType)
    help_text = describe_option(field).replace("%", "%%")
    if value_type is bool:
        return {"action": "store_true", "default": None, "help": help_text}
    extra = field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}
    settings: dict[str, Any] = {"help": help_text, "metavar": extra.get("metavar")}
    if get_origin(value_type) is Literal:
        choices = {choice.lower(): choice for choice in get_args(value_type)}
        return settings | {
            "choices": list(choices.values()),
            "type": lambda text: choices.get(text.lower(), text),
        }
    if get_origin(value_type) is list:
        return settings | {"action": "append"}
    return settings | {"type": value_type if value_type in (int, float) else str}
