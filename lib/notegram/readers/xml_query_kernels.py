"""Kernels that select elements from the node table and serialize them to distinct records.

A record lists the nodes of one element that a query matches, in document order, as 64-bit words,
which are faster to hash and compare than bytes. The top byte of a node's first word is its trie
state, and that of further words is 0. The other bytes hold the content, if the state asks for it.
"""

from notegram.algorithms.deferred_jit import DeferredKernel
from notegram.array_types import ByteArray, IntArray
from notegram.readers.xml_tokenizer import (
    CONTENT_END,
    CONTENT_START,
    NAME_HASH,
    SUBTREE_END,
    NodeTable,
)

TRIE_ROW_COUNT, TRIE_COLUMN_COUNT = 128, 6
STATE_HASH, PARENT, HAS_CHILDREN, OUTPUT, BUCKET_HEAD, NEXT_IN_BUCKET = range(TRIE_COLUMN_COUNT)
"""The columns of a query's trie, which has a row for each state; state 0 is the root.

The last two are a chained hash table of the states, with a bucket in each row.
"""
OUTPUT_NOTHING, OUTPUT_PRESENCE, OUTPUT_CONTENT = range(3)

CONTENT_BYTES_PER_WORD = 7
RECORD_TERMINATOR = -1

_ROOT = _NO_MATCH = 0
_STATE_SHIFT = 8 * CONTENT_BYTES_PER_WORD
_HASH_MULTIPLIER = 0x3C6EF35F
_HASH_MASK = 2**31 - 1


@DeferredKernel
def select_children(
    nodes: NodeTable,
    trie: IntArray,
    parents: IntArray,
    children: IntArray,
    parent_indices: IntArray,
) -> int:
    """Find the children of `parents` that match a first step of `trie`; return their number.

    Args:
        nodes: (node_count, COLUMN_COUNT) The node table.
        trie: (TRIE_ROW_COUNT, TRIE_COLUMN_COUNT) The query.
        parents: (parent_count,) Distinct nodes; a negative one has no children.
        children: (node_count,) Output: the matching nodes.
        parent_indices: (node_count,) Output: the index into `parents` for each match.
    """
    match_count = 0
    for parent_index in range(len(parents)):
        parent = parents[parent_index]
        child = parent + 1
        while parent >= 0 and child < nodes[parent, SUBTREE_END]:
            if _find_transition(trie, _ROOT, nodes[child, NAME_HASH]) != _NO_MATCH:
                children[match_count] = child
                parent_indices[match_count] = parent_index
                match_count += 1
            child = nodes[child, SUBTREE_END]
    return match_count


@DeferredKernel
def encode_records(
    data: ByteArray,
    nodes: NodeTable,
    trie: IntArray,
    elements: IntArray,
    record_ids: IntArray,
    words: IntArray,
    slots: IntArray,
    record_starts: IntArray,
    subtree_ends: IntArray,
) -> int:
    """Write the distinct records of `elements` to `words`, and return the number of words.

    Args:
        data: (byte_count,) The document.
        nodes: (node_count, COLUMN_COUNT) The node table.
        trie: (TRIE_ROW_COUNT, TRIE_COLUMN_COUNT) The query.
        elements: (element_count,) Nodes whose subtrees are disjoint.
        record_ids: (element_count,) Output: the index of each element's record.
        words: (2 * node_count + byte_count // CONTENT_BYTES_PER_WORD,) Output: the records, each
            followed by `RECORD_TERMINATOR`.
        slots: (a power of two above element_count,) Zeros: a hash table of record ids plus 1.
        record_starts: (element_count + 1,) Zeros: each record's offset in `words`.
        subtree_ends: (TRIE_ROW_COUNT,) Scratch: the subtree end of each open state's node.
    """
    record_count = 0
    for index in range(len(elements)):
        start = record_starts[record_count]
        end = _write_record(data, nodes, trie, elements[index], subtree_ends, words, start)
        slot = _find_slot(words, start, slots, record_starts)
        if slots[slot] == 0:
            record_count += 1
            slots[slot] = record_count
            record_starts[record_count] = end
        record_ids[index] = slots[slot] - 1
    return record_starts[record_count]


def _write_record(
    data: ByteArray,
    nodes: NodeTable,
    trie: IntArray,
    node: int,
    subtree_ends: IntArray,
    words: IntArray,
    offset: int,
) -> int:
    """Serialize the subtree of `node` to `words` at `offset`, and return the end offset."""
    state = _ROOT
    subtree_ends[state] = end = nodes[node, SUBTREE_END]
    while node < end:
        while node >= subtree_ends[state]:
            state = trie[state, PARENT]
        match = _find_transition(trie, state, nodes[node, NAME_HASH])
        if trie[match, OUTPUT] != OUTPUT_NOTHING:
            start = nodes[node, CONTENT_START]
            stop = nodes[node, CONTENT_END] if trie[match, OUTPUT] == OUTPUT_CONTENT else start
            offset = _write_item(data, start, stop, match, words, offset)
        if trie[match, HAS_CHILDREN]:
            state = match
            subtree_ends[state] = nodes[node, SUBTREE_END]
            node += 1
        else:
            node = nodes[node, SUBTREE_END]
    words[offset] = RECORD_TERMINATOR
    return offset + 1


def _find_transition(trie: IntArray, state: int, name_hash: int) -> int:
    child = trie[name_hash & (TRIE_ROW_COUNT - 1), BUCKET_HEAD]
    while child != _NO_MATCH:
        if trie[child, STATE_HASH] == name_hash and trie[child, PARENT] == state:
            break
        child = trie[child, NEXT_IN_BUCKET]
    return child


def _write_item(
    data: ByteArray, start: int, stop: int, state: int, words: IntArray, offset: int
) -> int:
    """Pack `state` and `data[start:stop]` into `words` at `offset`; return the end offset."""
    word, shift = state << _STATE_SHIFT, 0
    while start < stop:
        if shift == _STATE_SHIFT:
            words[offset] = word
            offset += 1
            word = shift = 0
        word |= data[start] << shift
        shift += 8
        start += 1
    words[offset] = word
    return offset + 1


def _find_slot(words: IntArray, start: int, slots: IntArray, record_starts: IntArray) -> int:
    """Return the slot of the record at offset `start`, or the empty slot where it belongs."""
    record_hash, offset = 0, start
    while words[offset] != RECORD_TERMINATOR:
        folded_word = words[offset] ^ (words[offset] >> 31)
        record_hash = ((record_hash ^ folded_word) & _HASH_MASK) * _HASH_MULTIPLIER >> 24
        offset += 1
    slot_mask = len(slots) - 1
    slot = record_hash & slot_mask
    while slots[slot] != 0 and not _is_same_record(words, start, record_starts[slots[slot] - 1]):
        slot = (slot + 1) & slot_mask
    return slot


def _is_same_record(words: IntArray, first: int, second: int) -> bool:
    while words[first] == words[second]:
        if words[first] == RECORD_TERMINATOR:
            return True
        first += 1
        second += 1
    return False
