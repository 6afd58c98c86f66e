"""Extracts fields from many XML elements at once.

A score repeats a few combinations of field values many times. A query therefore returns each
distinct combination once, as a record that readers parse in Python and cache.
"""

import struct
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from notegram.array_types import IntArray
from notegram.readers import xml_query_kernels as kernels
from notegram.readers.xml_tokenizer import hash_name
from notegram.readers.xml_tree import Document, decode_content

_WORD = struct.Struct(f"{kernels.CONTENT_BYTES_PER_WORD}sB")
"""The content and the state in one little-endian word of a record."""
_RECORD_TERMINATOR = np.int64(kernels.RECORD_TERMINATOR).tobytes()


class Fields(dict[str, list[str]]):
    """The texts that each path of a query matched in one element."""

    name = ""
    """The element's name."""

    def get_text(self, path: str) -> str:
        """Return the first text that `path` matched, or "" if there is none."""
        return self[path][0] if path in self else ""


class Selection(NamedTuple):
    """Elements in the order of their parents, then of the document."""

    nodes: IntArray
    parent_indices: IntArray
    """For each element, the index of its parent in the array that was searched."""


class Records(NamedTuple):
    """The dictionary-encoded fields of some elements."""

    ids: IntArray
    """For each element, its index into `distinct`."""
    distinct: list[bytes]

    def find_first(self, record_id: int) -> int:
        """Return the index of the first element whose record is `distinct[record_id]`."""
        return int((self.ids == record_id).argmax())

    def parse_each[T](self, parse: Callable[[bytes], T]) -> list[T]:
        """Return `parse(record)` for each element, calling `parse` once per distinct record."""
        return list(map(list(map(parse, self.distinct)).__getitem__, self.ids.tolist()))


def expand_rows(rows: Sequence[Sequence[int]], width: int, ids: IntArray) -> IntArray:
    """Return `rows[ids]` transposed, where each of `rows` has `width` values."""
    values = np.fromiter(chain.from_iterable(rows), np.int64, width * len(rows))
    return values.reshape(-1, width).T.take(ids, axis=1)


class Query:
    """The element names to select, and the paths to read below each.

    A path is names joined by `/`, with `@` before an attribute; `.` is the element's own text. A
    path that ends in `?` reads no text and only records the match. Only an attribute may continue a
    path that reads text.
    """

    def __init__(self, paths_by_name: dict[str, str]) -> None:
        """Compile a mapping from each element name to its space-separated paths."""
        outputs: dict[tuple[str, ...], int] = {(): kernels.OUTPUT_NOTHING}
        for name, paths in paths_by_name.items():
            outputs[name,] = kernels.OUTPUT_PRESENCE
            for path in paths.split():
                steps = (name,) if path == "." else (name, *path.rstrip("?").split("/"))
                for length in range(2, len(steps)):
                    outputs.setdefault(steps[:length], kernels.OUTPUT_NOTHING)
                is_presence = path.endswith("?")
                outputs[steps] = kernels.OUTPUT_PRESENCE if is_presence else kernels.OUTPUT_CONTENT
        assert len(outputs) <= kernels.TRIE_ROW_COUNT
        self._trie = _build_trie(outputs)
        self._names = [steps[0] if steps else "" for steps in outputs]
        self._paths = ["/".join(steps[1:]) or "." for steps in outputs]

    def select_children(self, document: Document, parents: IntArray) -> Selection:
        """Return the children of the distinct nodes `parents` that have one of the names."""
        children, parent_indices = np.empty((2, len(document.nodes)), np.int64)
        count = kernels.select_children(
            document.nodes, self._trie, parents, children, parent_indices
        )
        return Selection(children[:count], parent_indices[:count])

    def read_records(self, document: Document, elements: IntArray) -> Records:
        """Return the records of `elements`, which are nodes with disjoint subtrees."""
        ids = np.empty(len(elements), np.int64)
        content_word_count = len(document.data) // kernels.CONTENT_BYTES_PER_WORD
        words = np.empty(2 * len(document.nodes) + content_word_count, np.int64)
        slots = np.zeros(2 << len(elements).bit_length(), np.int64)
        scratch = slots, np.zeros(len(elements) + 1, np.int64), np.empty(len(self._trie), np.int64)
        word_count = kernels.encode_records(
            document.byte_array, document.nodes, self._trie, elements, ids, words, *scratch
        )
        records = words[:word_count].astype("<i8", copy=False).tobytes()
        return Records(ids, records.split(_RECORD_TERMINATOR)[:-1])

    def parse_record(self, record: bytes) -> Fields:
        """Return the fields of a `record` from `read_records`; none if the name did not match."""
        fields = Fields()
        if record:
            fields.name = self._names[record[kernels.CONTENT_BYTES_PER_WORD]]
        for path, text in self.list_items(record):
            fields.setdefault(path, []).append(text)
        return fields

    def list_items(self, record: bytes) -> list[tuple[str, str]]:
        """Return the path and the text of each match in `record`, in document order."""
        items: list[tuple[str, list[bytes]]] = []
        for content, state in _WORD.iter_unpack(record):
            if state:
                items.append((self._paths[state], []))
            items[-1][1].append(content)
        return [(path, _decode_padded(b"".join(contents))) for path, contents in items]


@lru_cache(maxsize=1024)
def _decode_padded(content: bytes) -> str:
    return decode_content(content.rstrip(b"\0"))


def _build_trie(outputs: dict[tuple[str, ...], int]) -> IntArray:
    """Return the trie of the paths in `outputs`, where each path follows its prefixes."""
    trie = np.zeros((kernels.TRIE_ROW_COUNT, kernels.TRIE_COLUMN_COUNT), np.int64)
    states = {steps: state for state, steps in enumerate(outputs)}
    for steps, state in list(states.items())[1:]:
        name_hash, parent = hash_name(steps[-1]), states[steps[:-1]]
        bucket = name_hash % kernels.TRIE_ROW_COUNT
        trie[state, kernels.STATE_HASH] = name_hash
        trie[state, kernels.PARENT] = parent
        trie[state, kernels.OUTPUT] = outputs[steps]
        trie[state, kernels.NEXT_IN_BUCKET] = trie[bucket, kernels.BUCKET_HEAD]
        trie[bucket, kernels.BUCKET_HEAD] = state
        trie[parent, kernels.HAS_CHILDREN] = parent != 0  # state 0 also means "no match"
    return trie
