"""Tokenizes UTF-8 XML into a table of nodes.

A node is an element or an attribute. Nodes are in document order, so the descendants of node `i`
are the rows from `i + 1` up to its `SUBTREE_END`, and an element's attributes precede its children.

The tokenizer checks the structure of the markup. It does not interpret character data, so a stray
`&` or control character in a lyric does not reject a score, and it never resolves a DTD or entity.
"""

# ruff: noqa: SIM109  (numba compiles `in` on a tuple slowly)

import numpy as np
from numpy.typing import NDArray

from notegram.algorithms.deferred_jit import DeferredKernel
from notegram.array_types import ByteArray, IntArray

NodeTable = NDArray[np.int32]

COLUMN_COUNT = 5
NAME_HASH, NAME_START, CONTENT_START, CONTENT_END, SUBTREE_END = range(COLUMN_COUNT)
"""The columns of the node table. The content is an attribute's value or an element's inner XML."""

MALFORMED, TOO_DEEP, TOO_MANY_NODES = -1, -2, -3
"""Error codes, which the functions below return instead of an offset."""

_HASH_MULTIPLIER = 129
_HASH_MASK = 2**31 - 1
_ELEMENT_SEED = 0
_ATTRIBUTE_SEED = ord("@")  # so that an attribute has the hash of "@name"

_END_OF_DATA = 0
_LESS_THAN, _GREATER_THAN, _SLASH, _EQUALS, _EXCLAMATION_MARK, _QUESTION_MARK = b"<>/=!?"
_DOUBLE_QUOTE, _SINGLE_QUOTE, _HYPHEN, _OPEN_BRACKET, _CLOSE_BRACKET, _SPACE = b"\"'-[] "
_IS_NAME_BYTE = bytes(byte > 127 or chr(byte).isalnum() or byte in b"_:.-" for byte in range(256))


def hash_name(name: str) -> int:
    """Return the `NAME_HASH` of the element `name`, or of an attribute if it starts with `@`."""
    name_hash = _ELEMENT_SEED
    for byte in name.encode():
        name_hash = _extend_hash(name_hash, byte)
    return name_hash


@DeferredKernel
def tokenize_xml(data: ByteArray, nodes: NodeTable, open_elements: IntArray) -> int:
    """Fill `nodes` from `data`, and return the number of nodes or an error code.

    Args:
        data: (byte_count,) The document in UTF-8.
        nodes: (max_node_count, COLUMN_COUNT) Output.
        open_elements: (max_depth,) Scratch stack of the elements whose end tag is pending.
    """
    offset = node_count = depth = 0
    while True:
        offset = _find_byte(data, offset, _LESS_THAN)
        if offset >= len(data):
            return node_count if depth == 0 and node_count > 0 else MALFORMED
        marker = _get_byte(data, offset + 1)
        if marker == _SLASH:
            if depth == 0:
                return MALFORMED
            depth -= 1
            offset = _read_end_tag(data, offset, nodes, open_elements[depth], node_count)
        elif marker == _EXCLAMATION_MARK or marker == _QUESTION_MARK:
            offset = _skip_non_element(data, offset, node_count)
        elif depth == len(open_elements):
            return TOO_DEEP
        else:
            open_elements[depth] = node_count
            offset, node_count = _read_start_tag(data, offset, nodes, node_count)
            if _get_byte(data, offset - 2) != _SLASH:  # not an empty-element tag
                depth += 1
        if offset < 0:
            return offset


def _read_start_tag(
    data: ByteArray, offset: int, nodes: NodeTable, element: int
) -> tuple[int, int]:
    """Store row `element` and its attributes; return the next offset and the new node count."""
    offset = _read_name(data, offset + 1, nodes, element, _ELEMENT_SEED)
    node_count = element + 1
    while offset >= 0 and _get_byte(data, offset) != _GREATER_THAN:
        offset = _skip_whitespace(data, offset)
        byte = _get_byte(data, offset)
        if byte == _SLASH and _get_byte(data, offset + 1) == _GREATER_THAN:
            offset += 1
        elif byte != _GREATER_THAN:
            offset = _read_attribute(data, offset, nodes, node_count)
            node_count += 1
    if offset < 0:
        return offset, node_count
    _set_content(nodes, element, offset + 1, offset + 1, node_count)
    return offset + 1, node_count


def _read_attribute(data: ByteArray, offset: int, nodes: NodeTable, attribute: int) -> int:
    offset = _read_name(data, offset, nodes, attribute, _ATTRIBUTE_SEED)
    if offset < 0:
        return offset
    offset = _skip_whitespace(data, offset)
    if _get_byte(data, offset) != _EQUALS:
        return MALFORMED
    offset = _skip_whitespace(data, offset + 1)
    quote = _get_byte(data, offset)
    if quote != _DOUBLE_QUOTE and quote != _SINGLE_QUOTE:
        return MALFORMED
    end = _find_byte(data, offset + 1, quote)
    _set_content(nodes, attribute, offset + 1, end, attribute + 1)
    return end + 1


def _read_end_tag(
    data: ByteArray, offset: int, nodes: NodeTable, element: int, node_count: int
) -> int:
    """Close `element`, whose subtree ends at `node_count`; return the next offset."""
    nodes[element, CONTENT_END] = offset
    nodes[element, SUBTREE_END] = node_count
    end, name_hash = _scan_name(data, offset + 2, _ELEMENT_SEED)
    end = _skip_whitespace(data, end)
    if name_hash != nodes[element, NAME_HASH] or _get_byte(data, end) != _GREATER_THAN:
        return MALFORMED
    return end + 1


def _read_name(data: ByteArray, offset: int, nodes: NodeTable, node: int, seed: int) -> int:
    if node >= len(nodes):
        return TOO_MANY_NODES
    end, name_hash = _scan_name(data, offset, seed)
    nodes[node, NAME_HASH] = name_hash
    nodes[node, NAME_START] = offset
    return end if end > offset else MALFORMED


def _scan_name(data: ByteArray, offset: int, name_hash: int) -> tuple[int, int]:
    """Return the end of the name at `offset`, and its hash continued from `name_hash`."""
    while _IS_NAME_BYTE[_get_byte(data, offset)]:
        name_hash = _extend_hash(name_hash, _get_byte(data, offset))
        offset += 1
    return offset, name_hash


def _extend_hash(name_hash: int, byte: int) -> int:
    return (name_hash * _HASH_MULTIPLIER + byte) & _HASH_MASK


def _set_content(nodes: NodeTable, node: int, start: int, end: int, subtree_end: int) -> None:
    nodes[node, CONTENT_START] = start
    nodes[node, CONTENT_END] = end
    nodes[node, SUBTREE_END] = subtree_end


def _skip_non_element(data: ByteArray, offset: int, node_count: int) -> int:
    """Return the offset after a processing instruction, comment, CDATA section or declaration."""
    if _get_byte(data, offset + 1) == _QUESTION_MARK:
        return _skip_past_terminator(data, offset + 2, _QUESTION_MARK, 1)
    marker = _get_byte(data, offset + 2)
    if marker == _HYPHEN and _get_byte(data, offset + 3) == _HYPHEN:
        return _skip_past_terminator(data, offset + 4, _HYPHEN, 2)
    if marker == _OPEN_BRACKET:
        return _skip_past_terminator(data, offset + 3, _CLOSE_BRACKET, 2)
    return _skip_declaration(data, offset) if node_count == 0 else MALFORMED


def _skip_past_terminator(data: ByteArray, start: int, byte: int, min_count: int) -> int:
    """Return the offset after the first `>` that follows `min_count` copies of `byte`."""
    repeat_count = 0
    for offset in range(start, len(data)):
        if data[offset] == _GREATER_THAN and repeat_count >= min_count:
            return offset + 1
        repeat_count = repeat_count + 1 if data[offset] == byte else 0
    return MALFORMED


def _skip_declaration(data: ByteArray, offset: int) -> int:
    """Stop after `>`, or after the `[` of a DOCTYPE, whose declarations are skipped in turn."""
    while offset < len(data):
        byte = _get_byte(data, offset)
        if byte == _GREATER_THAN or byte == _OPEN_BRACKET:
            return offset + 1
        if byte == _DOUBLE_QUOTE or byte == _SINGLE_QUOTE:
            offset = _find_byte(data, offset + 1, byte)
        offset += 1
    return MALFORMED


def _skip_whitespace(data: ByteArray, offset: int) -> int:
    while _END_OF_DATA < _get_byte(data, offset) <= _SPACE:
        offset += 1
    return offset


def _find_byte(data: ByteArray, offset: int, byte: int) -> int:
    """Return the first offset of `byte` from `offset` on, or one that is at least `len(data)`."""
    while 0 <= offset < len(data) and data[offset] != byte:
        offset += 1
    return offset


def _get_byte(data: ByteArray, offset: int) -> int:
    return data[offset] if 0 <= offset < len(data) else _END_OF_DATA
