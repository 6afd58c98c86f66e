"""The members of an archive in a temporary file, to be read back in the order of their names."""

import json
import os
from array import array
from collections.abc import Iterator
from typing import IO

import pyarrow as pa

from notegram.ingest import entries
from notegram.ingest.archives import Members
from notegram.ingest.entries import Entry

CODEC = "lz4"


class MemberSpool:
    """Writes `members` to the empty `file`, and keeps only their names and offsets in memory."""

    def __init__(self, members: Members, file: IO[bytes]) -> None:
        self._file = file
        self._sources: list[str] = []
        self._record_offsets, self._record_lengths = array("q"), array("q")
        self.has_transient_failure = False
        for entry, data in members:
            if not entry.status:
                byte_range = file.tell(), file.write(pa.compress(data, CODEC))
                entry = entry._replace(byte_range=byte_range)
            self._sources.append(entry.source)
            self._record_offsets.append(file.tell())
            self._record_lengths.append(file.write(json.dumps(entry).encode()))
            self.has_transient_failure |= entry.retry_above_timeout is not None
        file.flush()

    def iterate_entries(self) -> Iterator[Entry]:
        """Yield the entries with unique names, sorted as by `entries.get_sort_key`."""
        sources = list(entries.make_names_unique(self._sources))
        for index in sorted(range(len(sources)), key=lambda i: entries.get_sort_key(sources[i])):
            record = self._read_range(self._record_offsets[index], self._record_lengths[index])
            yield Entry(*json.loads(record))._replace(source=sources[index])

    def gather_content(self, members: list[Entry]) -> tuple[list[Entry], bytes]:
        """Copy the content of `members`, and make their `byte_range` refer to the copy."""
        relocated, content = [], bytearray()
        for entry in members:
            if entry.byte_range:
                offset, length = entry.byte_range
                entry = entry._replace(byte_range=(len(content), length))
                content += self._read_range(offset, length)
            relocated.append(entry)
        return relocated, bytes(content)

    def _read_range(self, offset: int, length: int) -> bytes:
        # A buffered read would fetch many times `length`.
        return os.pread(self._file.fileno(), length, offset)
