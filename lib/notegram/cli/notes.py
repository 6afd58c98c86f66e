"""`notegram notes`. It has its own module so that it imports only the readers."""

import sys
import warnings
from argparse import Namespace

from notegram.cli.messages import print_notice
from notegram.notes import read, write_csv


def print_notes(options: Namespace) -> None:
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always", UserWarning)
        table = read(options.file, options.written, options.format, options.encoding)
    for warning in caught_warnings:
        print_notice(str(warning.message))
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    write_csv(table, sys.stdout)
