"""Streaming the members of a zip or tar archive."""

import bz2
import gzip
import io
import lzma
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Buffer, Callable, Iterator
from functools import partial
from typing import IO, NamedTuple, override

import pyarrow as pa

from notegram import digests
from notegram.errors import NotegramError, ReadError
from notegram.ingest import entries
from notegram.ingest.entries import Entry
from notegram.readers import formats
from notegram.storage import filesystem, retry

MAX_NESTING_DEPTH = 3
MAX_EXPANSION_RATIO = 500
"""An archive may expand to 1 GiB plus this multiple of its size."""

_READ_BUFFER_BYTES = 4 * 2**20
_ZIP_ENCRYPTED_FLAG, _ZIP_UTF8_FLAG = 1, 1 << 11
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], object]] = {
    b"\x1f\x8b": gzip.open,
    b"BZ": bz2.open,
    b"\xfd7": lzma.open,
}
# gzip and bz2 raise OSError for corrupt data. `_RetryingReader` never raises one.
_CORRUPTION_ERRORS = (
    *(tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error),
    *(EOFError, RuntimeError, ValueError, OSError),
)

type Members = Iterator[tuple[Entry, bytes]]


class _Member(NamedTuple):
    name: str
    size: int
    read: Callable[[], bytes] | None
    """None for a link or a device."""


class _ExpansionLimitError(Exception):
    pass


class _RetryingReader(io.RawIOBase):
    """Raises storage errors as `NotegramError`, so that no decoder reports them as corruption."""

    def __init__(self, file: pa.NativeFile, archive: Entry) -> None:
        self._file, self._archive, self._offset = file, archive, 0

    @override
    def readable(self) -> bool:
        return True

    @override
    def seekable(self) -> bool:
        return True

    @override
    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        offset += (0, self._offset, self._archive.size)[whence]
        if offset < 0:
            raise OSError(f"offset {offset} is before the start of the archive")
        self._offset = offset
        return offset

    @override
    def readinto(self, buffer: Buffer, /) -> int:
        view = memoryview(buffer)
        if (size := min(len(view), self._archive.size - self._offset)) <= 0:
            return 0
        try:
            data = retry.call_with_retries(self._file.read_at, size, self._offset)
        except OSError as error:
            cause = filesystem.describe_os_error(error)
            raise NotegramError(f"cannot read {self._archive.uri}: {cause}") from error
        if not data:
            raise NotegramError(f"{self._archive.uri} was truncated while it was being read")
        view[: len(data)] = data
        self._offset += len(data)
        return len(data)


def iterate_members(archive: Entry, requested_format: str | None) -> Members:
    """Yield an entry for each member, in stored order, with its content if it is to be parsed.

    A corrupt archive yields the members before the corruption, and a failed entry for itself.

    Args:
        archive: An entry whose format is `discovery.ARCHIVE`.
        requested_format: The value of `--format`.
    """
    extractor = _Extractor(requested_format, 2**30 + MAX_EXPANSION_RATIO * archive.size)
    try:
        if not archive.size and archive.version:  # opening a named pipe would block
            yield _describe_failure(archive, "the file is empty"), b""
            return
        with filesystem.open_input(archive.uri) as file:
            stream = io.BufferedReader(_RetryingReader(file, archive), _READ_BUFFER_BYTES)
            yield from extractor.iterate_archive(archive, stream, depth=1)
    except _ExpansionLimitError:
        message = f"the archive expands to more than {MAX_EXPANSION_RATIO} times its size"
        yield _describe_failure(archive, message), b""
    except OSError as error:
        failure = entries.describe_open_error(archive, error)
        yield failure._replace(path=archive.source, format=None), b""


class _Extractor:
    def __init__(self, requested_format: str | None, max_expanded_bytes: int) -> None:
        self._requested_format, self._remaining_bytes = requested_format, max_expanded_bytes

    def iterate_archive(self, archive: Entry, file: IO[bytes], depth: int) -> Members:
        iterate = _iterate_zip_members if archive.suffix == ".zip" else _iterate_tar_members
        try:
            for member in iterate(file):
                self._remaining_bytes -= member.size
                if self._remaining_bytes < 0:
                    raise _ExpansionLimitError
                yield from self._extract_member(archive, member, depth)
        except _CORRUPTION_ERRORS as error:
            yield _describe_failure(archive, f"a damaged archive, read up to: {error}"), b""

    def _extract_member(self, archive: Entry, member: _Member, depth: int) -> Members:
        name = entries.normalize_name(member.name).replace("\\", "/")
        path = posixpath.normpath(name).lstrip("/")
        entry = Entry(entries.join_names(archive.path, path), path, member.size)
        is_nested_archive = entries.is_archive(path) and not entries.get_ignore_reason(path)
        if not is_nested_archive:
            entry = entries.classify_entry(entry, self._requested_format)
        if entry.status or not member.read:
            yield entry if entry.status else entry.mark_skipped("a link, not a file"), b""
            return
        try:
            if is_nested_archive and depth == MAX_NESTING_DEPTH:
                raise ReadError(f"archives are nested more than {MAX_NESTING_DEPTH} deep")
            formats.check_file_size(member.size)
            data = member.read()
        except (ReadError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
            yield entry.mark_failed(str(error)), b""
            return
        if is_nested_archive:
            nested_archive = entry._replace(path=entry.source)
            yield from self.iterate_archive(nested_archive, io.BytesIO(data), depth + 1)
        else:
            yield entry._replace(size=len(data), version=digests.hash_bytes(data)[:32]), data


def _describe_failure(archive: Entry, message: str) -> Entry:
    return Entry(archive.source, archive.source, archive.size).mark_failed(message)


def _iterate_zip_members(file: IO[bytes]) -> Iterator[_Member]:
    with zipfile.ZipFile(file) as archive:
        for info in archive.infolist():
            if not info.is_dir():
                read = partial(_read_zip_member, archive, info)
                yield _Member(_decode_zip_name(info), info.file_size, read)


def _decode_zip_name(info: zipfile.ZipInfo) -> str:
    """Without the UTF-8 flag a name is CP437 by the specification, but macOS writes UTF-8."""
    if info.flag_bits & _ZIP_UTF8_FLAG:
        return info.filename
    try:
        return info.filename.encode("cp437").decode()
    except UnicodeError:
        return info.filename


def _read_zip_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    if info.flag_bits & _ZIP_ENCRYPTED_FLAG:
        raise ReadError("the member is encrypted with a password")
    with archive.open(info) as file:
        return file.read(info.file_size)  # the declared size bounds the inflated data


def _iterate_tar_members(file: IO[bytes]) -> Iterator[_Member]:
    # tarfile's stream mode accepts a truncated gzip stream, and stops after the first of several.
    open_decompressor = _DECOMPRESSORS.get(file.read(2))
    file.seek(0)
    stream: IO[bytes] = open_decompressor(file) if open_decompressor else file  # type: ignore[assignment]
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        while info := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            if info.isfile():
                yield _Member(info.name, info.size, archive.extractfile(info).read)  # type: ignore[union-attr]
            elif not info.isdir():
                yield _Member(info.name, 0, None)
        # tarfile also stops silently at an invalid header. A complete archive ends in zeros.
        trailer = stream.read(2**24)
        if not trailer or trailer.strip(b"\0"):
            raise tarfile.ReadError("an invalid or missing header")
