"""Listing the files in the sources, one directory at a time."""

import posixpath
from collections.abc import Iterator, Sequence
from itertools import takewhile

from notegram.errors import NotegramError
from notegram.ingest import entries
from notegram.ingest.entries import Entry
from notegram.readers import formats
from notegram.storage import filesystem, transaction
from notegram.storage.filesystem import FileInfo

ARCHIVE = "archive"
"""The format of an entry that has members. Its `path` is the prefix of their `source`."""


def resolve_sources(paths: Sequence[str]) -> list[FileInfo]:
    """Return the distinct files and directories `paths`, in an order independent of theirs.

    Raises:
        NotegramError: A path does not exist.
    """
    roots = {}
    for path in paths:
        if not (info := filesystem.get_file_info(filesystem.resolve_uri(path))):
            raise NotegramError(f"no such file or directory: {path}")
        roots[info.uri] = info
    return sorted(roots.values(), key=lambda info: posixpath.splitext(info.uri))


def get_root_names(roots: list[FileInfo]) -> list[str]:
    """Return the name of each of `roots`, relative to the directory that contains them all."""
    directories = [
        root.uri if root.is_directory else filesystem.get_parent(root.uri) for root in roots
    ]
    levels = zip(*(directory.split("/") for directory in directories), strict=False)
    common_depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    names = ("/".join(root.uri.split("/")[common_depth:]) for root in roots)
    return list(entries.make_names_unique(map(entries.normalize_name, names)))


def get_source_prefixes(roots: list[FileInfo]) -> list[str]:
    """Return, for each of `roots`, the name that begins the `source` of its files."""
    # A sole archive is named like the directory that it would be extracted to.
    is_sole_archive = len(roots) == 1 and entries.is_archive(roots[0].name)
    return [""] if is_sole_archive else get_root_names(roots)


def iterate_entries(roots: list[FileInfo], requested_format: str | None) -> Iterator[Entry]:
    """Yield an entry for every file in the sources. Archives are not opened.

    Args:
        roots: The result of `resolve_sources`.
        requested_format: The value of `--format`.
    """
    walker = _DirectoryWalker(requested_format, {root.uri for root in roots})
    names = zip(roots, get_root_names(roots), get_source_prefixes(roots), strict=True)
    for root, source, prefix in names:
        if root.is_directory:
            yield from walker.iterate_directory(root.uri, source, "")
        elif entries.is_archive(root.name):
            yield _create_entry(root, source, prefix)._replace(format=ARCHIVE)
        else:
            entry = _create_entry(root, source, entries.normalize_name(root.name))
            if format := requested_format or formats.get_format(root.name):
                yield entry._replace(format=format)
            else:
                yield entry.mark_skipped("its suffix identifies no format: use --format")


def _create_entry(info: FileInfo, source: str, path: str) -> Entry:
    return Entry(source, path, info.size, version=info.version, uri=info.uri)


class _DirectoryWalker:
    def __init__(self, requested_format: str | None, root_uris: set[str]) -> None:
        self._requested_format = requested_format
        # A root within another root is listed once, as a root. Published files are added later.
        self._excluded_uris = root_uris
        self._ancestor_uris: list[str] = []

    def iterate_directory(self, uri: str, source: str, path: str) -> Iterator[Entry]:
        directory = Entry(f"{source}/", path)
        if reason := entries.get_ignore_reason(f"{path}/"):
            yield directory.mark_skipped(reason)
            return
        if (resolved_uri := filesystem.resolve_links(uri)) in self._ancestor_uris:
            yield directory.mark_skipped("a link to a parent directory")
            return
        try:
            children = self._list_inputs(uri)
        except PermissionError as error:
            yield directory.mark_failed(f"cannot list: {filesystem.describe_os_error(error)}")
            return
        names = entries.make_names_unique(entries.normalize_name(child.name) for child in children)
        files, subdirectories = [], []
        for child, name in zip(children, names, strict=True):
            child_names = entries.join_names(source, name), entries.join_names(path, name)
            if child.is_directory:
                subdirectories.append((child.uri, *child_names))
            else:
                files.append(self._classify_file(_create_entry(child, *child_names)))
        yield from sorted(files, key=lambda file: entries.get_sort_key(file.source))
        self._ancestor_uris.append(resolved_uri)
        for subdirectory in subdirectories:
            yield from self.iterate_directory(*subdirectory)
        self._ancestor_uris.pop()

    def _list_inputs(self, uri: str) -> list[FileInfo]:
        """List the directory `uri` without the files that notegram wrote."""
        children = filesystem.list_directory(uri)
        state_uri = f"{uri}/{transaction.STATE_DIRECTORY}"
        if any(child.uri == state_uri for child in children):
            self._excluded_uris |= {state_uri, *transaction.list_published_files(uri)}
        return [child for child in children if child.uri not in self._excluded_uris]

    def _classify_file(self, entry: Entry) -> Entry:
        if entries.is_archive(entry.path) and not entries.get_ignore_reason(entry.path):
            return entry._replace(format=ARCHIVE, path=entry.source)
        return entries.classify_entry(entry, self._requested_format)
