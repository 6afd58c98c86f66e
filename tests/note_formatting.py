"""Formats a file's notes as one short string, for comparison with an expected line."""

import csv
import io
import warnings

from notegram import notes


def format_file_notes(path, data, template, written=False):
    """Write `data` to `path`, read it, and format each note's printed columns with `template`."""
    path.write_bytes(data)
    output = io.StringIO()
    with warnings.catch_warnings(action="ignore", category=notes.ReadWarning):
        notes.write_csv(notes.read(path, written), output)
    return " ".join(
        template.format(**row) for row in csv.DictReader(output.getvalue().splitlines())
    )
