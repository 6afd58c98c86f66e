"""The exceptions whose messages are written for the user."""


class NotegramError(Exception):
    """An error that the user can correct. The CLI prints its message as one line."""


class ReadError(NotegramError):
    """A file cannot be parsed. The message names the cause and, if known, the line."""


class NotAScore(ReadError):
    """A valid file of another type, such as XML that is not music. Ingest marks it as skipped."""
