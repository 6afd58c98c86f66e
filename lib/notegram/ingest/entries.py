"""The description of one input file, and the rules that name and classify it."""

import posixpath
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from notegram.errors import NotegramError
from notegram.readers import formats
from notegram.storage import filesystem

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
NOT_A_SCORE = "not a score file"


class Entry(NamedTuple):
    """A file, or a member of an archive."""

    source: str
    """Its unique name in the corpus."""
    path: str
    """Its name within the directory or archive that was given."""
    size: int = 0
    format: str | None = None
    version: str = ""
    """Changes whenever the content does."""
    uri: str = ""
    """Empty for a member of an archive."""
    byte_range: tuple[int, int] | None = None
    """For a member, the offset and length of its compressed content in a staged file."""
    status: str | None = None
    """`skipped` or `failed`, if the entry is not to be parsed."""
    message: str | None = None
    retry_above_timeout: float | None = None
    """For a failure that may not recur: see `Chunk.retry_above_timeout`."""

    @property
    def stem(self) -> str:
        return posixpath.splitext(self.source)[0]

    @property
    def suffix(self) -> str:
        return posixpath.splitext(self.source)[1].lower()

    def mark_skipped(self, message: str) -> Self:
        """Return a copy that is not to be parsed, because of `message`."""
        return self._replace(status="skipped", message=message, version="")

    def mark_failed(self, message: str, retry_above_timeout: float | None = None) -> Self:
        """Return a copy that cannot be parsed, because of `message`."""
        return self._replace(
            status="failed", message=message, retry_above_timeout=retry_above_timeout
        )


def is_archive(name: str) -> bool:
    """Return whether the file `name` has the suffix of an archive."""
    return name.lower().endswith(ARCHIVE_SUFFIXES)


def normalize_name(name: str) -> str:
    """Return the file `name` in NFC, with bytes that are not UTF-8 escaped."""
    escaped = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", escaped)


def make_names_unique(names: Iterable[str]) -> Iterator[str]:
    """Number the repeats among `names`, since a work's id is derived from its file's name.

    >>> list(make_names_unique(["a.abc", "a.abc", "a (2).abc"]))
    ['a.abc', 'a (3).abc', 'a (2).abc']
    """
    names = list(names)
    reserved_names, last_numbers = set(names), dict[str, int]()
    for name in names:
        if name not in last_numbers:
            last_numbers[name] = 1
            yield name
            continue
        stem, suffix = posixpath.splitext(name)
        unique_name = name
        while unique_name in reserved_names:
            last_numbers[name] += 1
            unique_name = f"{stem} ({last_numbers[name]}){suffix}"
        yield unique_name


def join_names(directory: str, name: str) -> str:
    """Append `name` to the relative path `directory`, which may be empty."""
    return f"{directory}/{name}" if directory else name


def get_ignore_reason(path: str) -> str | None:
    """Return why `path` contains only system or tool data, or None if it may be an input."""
    *directories, name = path.split("/")
    if "__MACOSX" in directories or name.startswith("._"):
        return "macOS resource data"
    if any(directory.startswith(".") and directory.strip(".") for directory in directories):
        return "in a hidden directory"
    return None


def classify_entry(entry: Entry, requested_format: str | None) -> Entry:
    """Set the format of a file found in a directory or archive, or mark it as skipped.

    Args:
        entry: A file that was not named directly.
        requested_format: The value of `--format`.
    """
    format = formats.get_format(entry.path, requested_format)
    reason = get_ignore_reason(entry.path)
    if requested_format and (format == requested_format or entry.suffix in ("", ".txt")):
        format = requested_format
    elif requested_format and format:
        reason = reason or f"not in the format {requested_format}"
    elif format == "text":
        reason = reason or "a text: name it directly, or use --format text"
    if reason or not format:
        return entry.mark_skipped(reason or NOT_A_SCORE)
    return entry._replace(format=format)


def get_sort_key(source: str) -> tuple[str, str]:
    """Return a key that makes the `source` names with the same stem adjacent."""
    return posixpath.splitext(source)[0], source


def describe_open_error(entry: Entry, error: OSError) -> Entry:
    """Mark `entry` as failed if `error` concerns only its file; every later ingest retries it.

    Raises:
        NotegramError: `error` is a storage failure, or the file disappeared after it was listed.
    """
    cause = filesystem.describe_os_error(error)
    if isinstance(error, PermissionError) or not entry.version:
        return entry.mark_failed(f"cannot open: {cause}", retry_above_timeout=0)
    raise NotegramError(f"cannot read {entry.uri}: {cause}") from error
