"""Extracts the score document from an `.mxl` or `.mscz` archive, in memory."""

import io
import struct
import zipfile
from typing import NamedTuple, cast

import deflate

from notegram.errors import ReadError
from notegram.limits import MAX_UNPACKED_BYTES
from notegram.readers.decoding import detect_encoding
from notegram.readers.xml_tree import parse_xml

_CONTAINER_PATH = "META-INF/container.xml"
_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and the extra field
_ENCRYPTED_FLAG = 1


class ScoreDocument(NamedTuple):
    """The undecoded XML of a score."""

    data: bytes
    encoding: str
    warnings: list[str]
    """A message if the encoding's detection is unreliable."""


def extract_document(data: bytes, suffixes: tuple[str, ...], encoding: str | None) -> ScoreDocument:
    """Return the result of `extract_score` with its encoding, detected unless `encoding` is set."""
    document = extract_score(data, suffixes)
    encoding, warning = (encoding, None) if encoding else detect_encoding(document)
    return ScoreDocument(document, encoding, [warning] if warning else [])


def extract_score(data: bytes, suffixes: tuple[str, ...]) -> bytes:
    """Return the score document in a zip archive, or `data` itself if it is not an archive.

    Args:
        data: The file's content.
        suffixes: The lower-case suffixes that a score member may have.
    """
    if not data.startswith(b"PK"):
        return data
    try:
        members = {member.filename: member for member in zipfile.ZipFile(io.BytesIO(data)).filelist}
        return _decompress_member(data, members[_choose_score_name(data, members, suffixes)])
    except (
        zipfile.BadZipFile,
        deflate.DeflateError,
        struct.error,
        NotImplementedError,
        OverflowError,
        ValueError,
    ) as error:
        raise ReadError(f"the zip file is corrupt or truncated ({error})") from error


def _choose_score_name(
    data: bytes, members: dict[str, zipfile.ZipInfo], suffixes: tuple[str, ...]
) -> str:
    """Return the first score that container.xml lists, else the one with the shortest path."""
    candidates = [
        name for name in members if name.lower().endswith(suffixes) and not _is_metadata(name)
    ]
    if len(candidates) != 1 and _CONTAINER_PATH in members:
        container = parse_xml(_decompress_member(data, members[_CONTAINER_PATH]))
        listed = [path.text for path in container.find_all("rootfiles/rootfile/@full-path")]
        for name in listed:
            if name in candidates or (name in members and not candidates):
                return name
    if not candidates:
        raise ReadError(f"the zip file contains no score ({' or '.join(suffixes)})")
    return min(candidates, key=lambda name: name.count("/"))


def _is_metadata(name: str) -> bool:
    """Return whether member `name` is container metadata or a macOS resource fork."""
    return name.startswith(("META-INF/", "__MACOSX/")) or name.rpartition("/")[2].startswith("._")


def _decompress_member(data: bytes, member: zipfile.ZipInfo) -> bytes:
    """Inflate `member` with libdeflate, which is faster than zlib and stops at `file_size`."""
    if member.file_size > MAX_UNPACKED_BYTES:
        raise ReadError(
            f"{member.filename} decompresses to {member.file_size:,} bytes; "
            f"the limit is {MAX_UNPACKED_BYTES:,}"
        )
    if member.flag_bits & _ENCRYPTED_FLAG:
        raise ReadError("the zip file is encrypted")
    field_lengths = _LOCAL_HEADER.unpack_from(data, member.header_offset)
    start = member.header_offset + _LOCAL_HEADER.size + sum(field_lengths)
    content: bytes | bytearray = data[start : start + member.compress_size]
    if member.compress_type == zipfile.ZIP_DEFLATED:
        content = deflate.deflate_decompress(content, member.file_size)
    elif member.compress_type != zipfile.ZIP_STORED:
        raise ReadError(
            f"{member.filename} uses compression method {member.compress_type}; expected deflate"
        )
    if deflate.crc32(content) != member.CRC:
        raise zipfile.BadZipFile(f"CRC mismatch in {member.filename}")
    return cast(bytes, content)  # callers only read it, and copying a bytearray is measurable
