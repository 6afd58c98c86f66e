"""The subcommands and their arguments. Only the subcommand that is used imports its modules."""

import argparse
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, NoReturn

from notegram import __version__
from notegram.commands import registry
lazy from notegram import config
lazy from notegram.cli import handlers, notes
lazy from notegram.cli.options import add_config_options

_MAX_PARTITION_COUNT = 100_000


class _Subcommand(NamedTuple):
    summary: str
    configure: Callable[[ArgumentParser], None]
    """Adds the arguments, and sets the default `handler`."""


class _OneLineErrorParser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def parse_arguments(arguments: Sequence[str]) -> Namespace:
    """Return the options in `arguments`, with the `handler` function of the subcommand."""
    parser = _OneLineErrorParser(prog="notegram", description="Corpus statistics for music.")
    parser.add_argument("--version", action="version", version=f"notegram {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, configure) in _get_subcommands().items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if name in arguments[:1]:
            configure(subparser)
    return parser.parse_args(arguments)


def _get_subcommands() -> dict[str, _Subcommand]:
    analyses = {
        name: _Subcommand(registration.summary, partial(_configure_analysis, registration))
        for name, registration in registry.ANALYSES.items()
    }
    return {
        "notes": _Subcommand("Print one file's notes as CSV.", _configure_notes),
        "ingest": _Subcommand(
            "Read files, directories and archives into a corpus, or update it.", _configure_ingest
        ),
        "status": _Subcommand("Summarise a corpus's files and works.", _configure_status),
        "duplicates": _Subcommand(
            "Print as CSV the works that have a near-duplicate.", _configure_duplicates
        ),
        **analyses,
        "find": _Subcommand(
            "Print as CSV where a melody, a g-chord or an nGCA unit occurs.", _configure_find
        ),
        "run": _Subcommand(
            "Run the corpora and analyses of a study file, with one report.", _configure_run
        ),
        "report": _Subcommand(
            "Draw the report and the figures again from stored results.", _configure_report
        ),
    }


def _configure_notes(parser: ArgumentParser) -> None:
    # Not generated from a config model: importing pydantic would double this command's run time.
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--written", action="store_true", help="print each notehead, untransposed")
    parser.add_argument("--format", type=str.lower, help="by default it follows from the suffix")
    parser.add_argument("--encoding", metavar="NAME", help="by default it is detected")
    parser.set_defaults(handler=notes.print_notes)


def _configure_ingest(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="SOURCE")
    parser.add_argument("--out", required=True, metavar="CORPUS", help="the corpus's directory")
    add_config_options(parser, "reading sources", config.IngestConfig, exclude=["overwrite"])
    _add_spark_options(parser)
    parser.set_defaults(handler=handlers.run_ingest)


def _configure_status(parser: ArgumentParser) -> None:
    parser.add_argument("corpus", metavar="CORPUS")
    parser.set_defaults(handler=handlers.print_status)


def _configure_duplicates(parser: ArgumentParser) -> None:
    parser.add_argument("corpus", metavar="CORPUS")
    _add_spark_options(parser)
    parser.set_defaults(handler=handlers.print_duplicates)


def _configure_analysis(registration: registry.Registration, parser: ArgumentParser) -> None:
    analysis = registration.load()
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="a corpus, or sources to ingest into DIR/corpus"
    )
    parser.add_argument("--out", required=True, metavar="DIR", help="the output directory")
    _add_show_option(parser)
    add_config_options(parser, "analysis", analysis.config_type)
    add_config_options(parser, "reading sources", config.IngestConfig)
    _add_spark_options(parser)
    parser.set_defaults(handler=partial(handlers.run_analysis, analysis))


def _configure_find(parser: ArgumentParser) -> None:
    parser.add_argument("corpus", metavar="INPUT", help="a corpus, or a file, directory or archive")
    parser.add_argument(
        "pattern",
        nargs="+",
        metavar="PATTERN",
        help="'C4 D4 E4' or '+2 +2' in any key, '1.0:C4&1.0:E4', '1.0:B-3 0.5:C4', or words",
    )
    add_config_options(parser, "search", config.Find)
    add_config_options(parser, "reading sources", config.IngestConfig, ["prune", "overwrite"])
    _add_spark_options(parser)
    parser.set_defaults(handler=handlers.run_find)


def _configure_run(parser: ArgumentParser) -> None:
    parser.add_argument("study", metavar="STUDY.toml")
    parser.add_argument("--out", required=True, metavar="DIR", help="the output directory")
    parser.add_argument(
        "--source",
        action="append",
        default=[],
        type=_parse_source_override,
        metavar="NAME=PATH",
        help="replace the sources of this corpus",
    )
    parser.add_argument(
        "--only", action="append", default=[], metavar="NAME", help="run only this corpus"
    )
    file_options = ["format", "encoding", "metadata", "timeout"]
    add_config_options(parser, "reading sources", config.IngestConfig, exclude=file_options)
    _add_spark_options(parser)
    parser.set_defaults(handler=handlers.run_study)


def _configure_report(parser: ArgumentParser) -> None:
    parser.add_argument("out", metavar="DIR")
    _add_show_option(parser)
    parser.set_defaults(handler=handlers.write_report)


def _add_show_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--show",
        action="append",
        default=[],
        metavar="TEXT",
        help="plot the works and groups whose name or title contains this text",
    )


def _add_spark_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("Spark")
    group.add_argument(
        "--master",
        metavar="URL",
        help="run on this Spark master; by default only large inputs and SQL use a local Spark",
    )
    group.add_argument(
        "--partitions",
        type=_parse_partition_count,
        metavar="N",
        help="run on Spark with this many tasks per stage",
    )


def _parse_partition_count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= _MAX_PARTITION_COUNT:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not an integer from 1 to {_MAX_PARTITION_COUNT}"
        )
    return int(text)


def _parse_source_override(text: str) -> tuple[str, str]:
    name, _, path = text.partition("=")
    if not path:
        raise argparse.ArgumentTypeError(f"{text!r} does not have the form NAME=PATH")
    return name, path
