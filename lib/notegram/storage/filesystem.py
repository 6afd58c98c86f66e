"""File access through `pyarrow.fs`, with one interface for local paths and object stores.

A `uri` is an absolute local path or a URI such as `s3://bucket/key`. Transient errors are retried
and then raised as `OSError`; they are never reported as a missing file or an empty directory.
"""

import errno
import hashlib
import json
import os
import stat
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs

from notegram.errors import NotegramError
from notegram.storage import retry

_MUSIC21_PREFIX = "music21:"
_MAX_CONCURRENT_REQUESTS = 32
_MAX_SERIAL_LOCAL_OPERATIONS = 100
_UNRESOLVABLE_PATH_ERRNOS = {errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG}


class FileInfo(NamedTuple):
    """The attributes of a file or directory."""

    uri: str
    is_directory: bool = False
    size: int = 0
    modified_ns: int = 0
    version: str = ""
    """Changes whenever the content does. Empty for a broken link or an inaccessible file."""

    @property
    def name(self) -> str:
        return get_name(self.uri)


def resolve_uri(path: str | os.PathLike[str]) -> str:
    """Return the `uri` of a path, a URI, or `music21:` followed by a path in music21's corpus."""
    if (path := os.fspath(path)).startswith(_MUSIC21_PREFIX):
        return os.path.normpath(f"{_find_music21_corpus()}/{path.removeprefix(_MUSIC21_PREFIX)}")
    scheme, separator, remainder = path.partition("://")
    if not separator:
        return os.path.abspath(os.path.expanduser(path))
    if scheme == "file":
        return os.path.abspath(unquote(remainder))
    return f"{'s3' if scheme == 's3a' else scheme}://{remainder.rstrip('/')}"


def _find_music21_corpus() -> str:
    spec = find_spec("music21")
    assert spec and spec.origin
    return f"{os.path.dirname(spec.origin)}/corpus"


def resolve_links(uri: str) -> str:
    """Return `uri` with its symbolic links resolved."""
    return os.path.realpath(uri) if is_local(uri) else uri


def get_name(uri: str) -> str:
    """Return the last component of `uri`."""
    return uri.rpartition("/")[2]


def get_parent(uri: str) -> str:
    """Return `uri` without its last component."""
    return uri.rpartition("/")[0]


def is_local(uri: str) -> bool:
    """Return whether `uri` is a local path."""
    return "://" not in uri


def _is_object_store(uri: str) -> bool:
    return _resolve_filesystem(uri)[0].type_name in ("s3", "gcs")


@cache
def _connect_filesystem(bucket_uri: str) -> tuple[fs.FileSystem, str]:
    try:
        if not bucket_uri.startswith("s3://"):
            return fs.FileSystem.from_uri(bucket_uri)
        bucket = bucket_uri.removeprefix("s3://")
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        # Resolving the region is a request to Amazon, which another server must not cause.
        region = None if endpoint else fs.resolve_s3_region(bucket)
        # A delayed open writes a small object in one request instead of three.
        client = fs.S3FileSystem(endpoint_override=endpoint, region=region, allow_delayed_open=True)
        return client, bucket
    except pa.ArrowInvalid as error:
        raise NotegramError(f"cannot open {bucket_uri}: {error}") from error


def _resolve_filesystem(uri: str) -> tuple[fs.FileSystem, str]:
    if is_local(uri):
        return fs.LocalFileSystem(), uri
    # Only the bucket is parsed as a URI, because a key may contain `%`, `?` or `#`.
    scheme, _, remainder = uri.partition("://")
    bucket, _, key = remainder.partition("/")
    filesystem, root = _connect_filesystem(f"{scheme}://{bucket}")
    return filesystem, f"{root.rstrip('/')}/{key}" if key else root


def map_concurrently[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], uri: str
) -> list[Result]:
    """Apply an I/O-bound `function` to `items`, in threads if that hides request latency.

    Args:
        function: Accesses files on the file system of `uri`.
        items: Its arguments.
        uri: A few local operations are faster without threads.
    """
    items = list(items)
    if len(items) <= (_MAX_SERIAL_LOCAL_OPERATIONS if is_local(uri) else 1):
        return list(map(function, items))
    with ThreadPoolExecutor(_MAX_CONCURRENT_REQUESTS) as pool:
        return list(pool.map(function, items))


def describe_os_error(error: OSError) -> str:
    """Return the cause of `error` without the path that Arrow adds."""
    return os.strerror(error.errno) if error.errno else str(error)


def _stat_local(path: str) -> FileInfo | None:
    try:
        result = retry.call_with_retries(os.stat, path)
    except PermissionError:
        return FileInfo(path)
    except OSError as error:
        if error.errno in _UNRESOLVABLE_PATH_ERRNOS:
            return None
        raise
    # A copy can preserve the modification time, but not the change time.
    version = f"{result.st_size}:{result.st_mtime_ns}:{result.st_ctime_ns}"
    return FileInfo(path, stat.S_ISDIR(result.st_mode), result.st_size, result.st_mtime_ns, version)


def _convert_file_info(uri: str, info: fs.FileInfo) -> FileInfo:
    is_directory, version = info.type == fs.FileType.Directory, f"{info.size}:{info.mtime_ns}"
    return FileInfo(uri, is_directory, info.size or 0, info.mtime_ns or 0, version)


def get_file_info(uri: str) -> FileInfo | None:
    """Return the attributes of `uri`, or None if it does not exist."""
    if is_local(uri):
        return _stat_local(uri)
    filesystem, path = _resolve_filesystem(uri)
    info = retry.call_with_retries(filesystem.get_file_info, path)
    return None if info.type == fs.FileType.NotFound else _convert_file_info(uri, info)


def list_directory(directory: str) -> list[FileInfo]:
    """Return the children of `directory`, sorted by name. A missing directory has none."""
    if is_local(directory):
        # Arrow's listing has no change time, and fails on a name that is not UTF-8.
        try:
            names = retry.call_with_retries(os.listdir, directory)
        except FileNotFoundError, NotADirectoryError:
            return []
        paths = (f"{directory}/{name}" for name in sorted(names))
        return [_stat_local(path) or FileInfo(path) for path in paths]
    filesystem, path = _resolve_filesystem(directory)
    selector = fs.FileSelector(path, allow_not_found=True)
    children = retry.call_with_retries(filesystem.get_file_info, selector)
    return sorted(_convert_file_info(f"{directory}/{child.base_name}", child) for child in children)


def _open_input(uri: str) -> pa.NativeFile:
    if is_local(uri):
        if os.path.isdir(uri):  # Arrow's error has no errno, so it would be retried
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), uri)
        return pa.OSFile(os.fsencode(uri))
    filesystem, path = _resolve_filesystem(uri)
    return filesystem.open_input_file(path)


def open_input(uri: str) -> pa.NativeFile:
    """Open `uri` for random access. Reads from the returned file are not retried."""
    return retry.call_with_retries(_open_input, uri)


def read_bytes(path: str) -> bytes:
    """Return the content of `path`, which may have any form that `resolve_uri` accepts."""

    def read_file() -> bytes:
        with _open_input(resolve_uri(path)) as file:
            return file.read()

    return retry.call_with_retries(read_file)


def hash_file(uri: str) -> str:
    """Return 16 hexadecimal digits of the SHA-256 of the file `uri`, with bounded memory."""

    def hash_blocks() -> str:
        digest = hashlib.sha256()
        with _open_input(uri) as file:
            while block := file.read(2**23):
                digest.update(block)
        return digest.hexdigest()[:16]

    return retry.call_with_retries(hash_blocks)


def read_json(uri: str) -> Any:
    """Return the parsed content of the JSON file `uri`."""
    return json.loads(read_bytes(uri))


def create_directory(directory: str) -> None:
    """Create `directory` and its parents. Object stores need none."""
    if not _is_object_store(directory):
        filesystem, path = _resolve_filesystem(directory)
        retry.call_with_retries(filesystem.create_dir, path)


def _open_output(uri: str) -> pa.NativeFile:
    filesystem, path = _resolve_filesystem(uri)
    return filesystem.open_output_stream(path, compression=None, buffer_size=2**20)


@contextmanager
def create_file(uri: str) -> Iterator[pa.NativeFile]:
    """Yield a stream to a temporary file, which is renamed to `uri` if the block succeeds."""
    create_directory(get_parent(uri))
    temporary_uri = f"{get_parent(uri)}/.{uuid.uuid4().hex}.partial"
    try:
        with retry.call_with_retries(_open_output, temporary_uri) as stream:
            yield stream
        _rename_file(temporary_uri, uri)
    except BaseException:
        with suppress(OSError):
            remove_file(temporary_uri)
        raise


def write_bytes(uri: str, data: bytes | pa.Buffer) -> None:
    """Replace the content of `uri` atomically with `data`."""

    def upload_data() -> None:
        with _open_output(uri) as stream:
            stream.write(data)

    if _is_object_store(uri):  # an upload is atomic without a rename
        retry.call_with_retries(upload_data)
    else:
        with create_file(uri) as stream:
            stream.write(data)


def write_json(uri: str, value: Any, indent: int | None = 1) -> None:
    """Replace the content of `uri` atomically with `value` as JSON."""
    write_bytes(uri, json.dumps(value, indent=indent).encode() + b"\n")


def _rename_file(source_uri: str, target_uri: str) -> None:
    filesystem, path = _resolve_filesystem(source_uri)
    retry.call_with_retries(filesystem.move, path, _resolve_filesystem(target_uri)[1])


def move_file(source_uri: str, target_uri: str) -> None:
    """Move a file within one file system, replacing `target_uri`."""
    create_directory(get_parent(target_uri))
    _rename_file(source_uri, target_uri)


def remove_file(uri: str) -> None:
    """Delete the file `uri`, if it exists."""
    filesystem, path = _resolve_filesystem(uri)
    with suppress(FileNotFoundError):
        retry.call_with_retries(filesystem.delete_file, path)


def remove_empty_directory(directory: str) -> None:
    """Delete the local `directory` if it is empty."""
    if is_local(directory):
        with suppress(OSError):
            os.rmdir(directory)


def remove_path(uri: str) -> None:
    """Delete the file or the directory tree `uri`, if it exists."""
    filesystem, path = _resolve_filesystem(uri)
    if info := get_file_info(uri):
        delete = filesystem.delete_dir if info.is_directory else filesystem.delete_file
        with suppress(FileNotFoundError):
            retry.call_with_retries(delete, path)
