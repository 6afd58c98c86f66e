"""Output directories with a single writer, all-or-nothing updates, and no overwritten user files.

A run writes to a staging directory and then publishes. A ledger records the files of each
*producer* (the corpus, an analysis, the report) and any pending publication, which the next run
completes.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from notegram.errors import NotegramError
from notegram.storage import filesystem
from notegram.storage.lease import Lease

STATE_DIRECTORY = "_notegram"
_LEDGER_NAME = f"{STATE_DIRECTORY}/ledger.json"
_PRODUCERS_KEY, _PENDING_KEY = "owners", "publishing"

type Checksums = dict[str, str]
"""The checksum of each file, by its path relative to the output directory."""


class OutputDirectory:
    """An output directory whose lease is held. Create it with `lock_output_directory`."""

    def __init__(self, uri: str, lease: Lease) -> None:
        self.uri = uri
        self._lease = lease
        ledger = _read_ledger(uri)
        self._producers: dict[str, Checksums] = ledger[_PRODUCERS_KEY]
        if pending := ledger.get(_PENDING_KEY):
            self._complete_publication(pending)

    def get_staging_directory(self, producer: str, key: str = "") -> str:
        """Return the directory for unpublished files. It survives a failed run.

        Args:
            producer: The name of the writer, such as an analysis.
            key: Identifies the inputs, so that only a run with the same inputs resumes the work.
        """
        return f"{self.uri}/{STATE_DIRECTORY}/staging/{producer}" + (f"/{key}" if key else "")

    def check_writable(self, names: Iterable[str]) -> None:
        """Raise `NotegramError` if a file or directory in `names` has content from the user."""
        checksums = self._get_checksums(self._producers)
        directories = {filesystem.get_parent(name) for name in checksums}

        def check_name(name: str) -> None:
            uri = f"{self.uri}/{name}"
            if checksums.get(name) == "" or not (info := filesystem.get_file_info(uri)):
                return
            if info.is_directory and (name in directories or not filesystem.list_directory(uri)):
                return
            if info.is_directory or checksums.get(name) != _compute_checksum(uri):
                cause = "was changed since notegram wrote it"
                cause = cause if name in checksums else "was not written by notegram"
                raise NotegramError(f"{uri} {cause}: move it, or choose another --out")

        filesystem.map_concurrently(check_name, names, self.uri)

    def check_unmodified(self, producers: Iterable[str]) -> None:
        """Raise `NotegramError` if the user changed a file of one of `producers`."""
        self.check_writable(self._get_checksums(producers))

    def publish_files(
        self,
        producer: str,
        key: str,
        names: list[str],
        keep: Iterable[str] = (),
        invalidates: Iterable[str] = (),
    ) -> None:
        """Replace the files of `producer`. Every check precedes the first change.

        Args:
            producer: The name of the writer.
            key: The key of its staging directory.
            names: The staged files to move into the output directory. The last is moved last.
            keep: Published Parquet files of `producer` to retain. Its other files are deleted.
            invalidates: Other producers, whose files are deleted.
        """
        self._lease.check_held()
        invalidates = list(invalidates)
        staging_directory = self.get_staging_directory(producer, key)
        if missing_names := set(names) - _find_existing(staging_directory, names):
            raise NotegramError(
                f"the task output {staging_directory}/{min(missing_names)} is missing: "
                "the driver and all executors must share the output directory"
            )
        self.check_writable(_find_existing(self.uri, names))
        self.check_unmodified(invalidates)
        checksums = dict.fromkeys(keep, "")
        checksums |= {name: _compute_checksum(f"{staging_directory}/{name}") for name in names}
        replaced = self._get_checksums([producer, *invalidates])
        # A file that several producers write belongs to the last of them.
        self._producers = {
            other: {name: value for name, value in files.items() if name not in checksums}
            for other, files in self._producers.items()
            if other not in invalidates
        } | {producer: checksums}
        stale = {name: value for name, value in replaced.items() if name not in checksums}
        pending = {"owner": producer, "key": key, "names": names, "stale": stale}
        self._write_ledger({_PENDING_KEY: pending})
        self._complete_publication(pending)

    def remove_published_files(self) -> None:
        """Delete the files of every producer, unless the user changed one of them."""
        if producers := list(self._producers):
            self.publish_files(producers[0], "", [], invalidates=producers)

    def _get_checksums(self, producers: Iterable[str]) -> Checksums:
        return {
            name: checksum
            for producer in producers
            for name, checksum in self._producers.get(producer, {}).items()
        }

    def _write_ledger(self, fields: dict[str, Any]) -> None:
        ledger = {_PRODUCERS_KEY: self._producers} | fields
        filesystem.write_json(f"{self.uri}/{_LEDGER_NAME}", ledger)

    def _complete_publication(self, pending: dict[str, Any]) -> None:
        """Apply `pending`, which an interrupted run may have applied in part."""
        staging_directory = self.get_staging_directory(pending["owner"], pending["key"])
        unmoved_names = _find_existing(staging_directory, pending["names"])

        def move_file(name: str) -> None:
            if name in unmoved_names:
                filesystem.move_file(f"{staging_directory}/{name}", f"{self.uri}/{name}")

        def remove_unmodified_file(name: str) -> None:
            with suppress(FileNotFoundError):
                if _compute_checksum(f"{self.uri}/{name}") == pending["stale"][name]:
                    filesystem.remove_file(f"{self.uri}/{name}")

        filesystem.map_concurrently(move_file, pending["names"][:-1], self.uri)
        filesystem.map_concurrently(move_file, pending["names"][-1:], self.uri)
        filesystem.map_concurrently(remove_unmodified_file, pending["stale"], self.uri)
        for parent in sorted({*map(filesystem.get_parent, pending["stale"])} - {""}, reverse=True):
            filesystem.remove_empty_directory(f"{self.uri}/{parent}")
        filesystem.remove_path(self.get_staging_directory(pending["owner"]))
        self._write_ledger({})


def _find_existing(directory: str, names: list[str]) -> set[str]:
    """Return those of `names` that exist in `directory`, with one listing per subdirectory."""
    parents = {filesystem.get_parent(f"{directory}/{name}") for name in names}
    listings = filesystem.map_concurrently(filesystem.list_directory, parents, directory)
    uris = {child.uri for children in listings for child in children}
    return {name for name in names if f"{directory}/{name}" in uris}


def _compute_checksum(uri: str) -> str:
    """Hash a file to detect edits. Parquet files, which nobody edits in place, are not hashed."""
    return "" if uri.endswith(".parquet") else filesystem.hash_file(uri)


def _read_ledger(directory: str) -> dict[str, Any]:
    try:
        return filesystem.read_json(f"{directory}/{_LEDGER_NAME}")
    except FileNotFoundError:
        return {_PRODUCERS_KEY: {}}
    except ValueError as error:
        raise NotegramError(f"{directory}/{_LEDGER_NAME} is corrupt: {error}") from None


def list_published_files(directory: str) -> set[str]:
    """Return the URIs of the files that notegram wrote to `directory`, without locking it."""
    ledger = _read_ledger(directory)
    file_lists = [*ledger[_PRODUCERS_KEY].values(), ledger.get(_PENDING_KEY, {}).get("stale", {})]
    return {f"{directory}/{name}" for names in file_lists for name in names}


@contextmanager
def lock_output_directory(uri: str) -> Iterator[OutputDirectory]:
    """Acquire the lease on the directory `uri`, and complete any interrupted publication."""
    if filesystem.is_local(uri):
        for path in (uri, filesystem.get_parent(uri)):  # a corpus may be a child of --out
            if (info := filesystem.get_file_info(path)) and info.version and not info.is_directory:
                raise NotegramError(f"{path} is a file, but --out must be a directory")
    with Lease(f"{uri}/{STATE_DIRECTORY}/runs", uri) as lease:
        yield OutputDirectory(uri, lease)
