"""The signatures of works, and the duplicate groups that follow from them."""

import zlib
from collections.abc import Iterable
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from notegram import arrow_arrays
from notegram.algorithms import minhash
from notegram.array_types import IntArray
from notegram.arrow_tables import replace_column
from notegram.corpus import schemas
from notegram.corpus.signature_spool import SignatureSpool

MIN_SIMILARITY = 0.3
EVENT_COLUMNS = ["part", "top_line", "lead", "midi", "step", "word"]
WORK_COLUMNS = ["work_id", "notes", "fingerprint"]

# Token alphabets can be tiny, so that short n-grams would be shared by chance.
_NGRAM_LENGTHS = {"score": 8, "degrees": 8, "text": 8, "tokens": 16}
# A work with fewer distinct n-grams has no signature. The lead line alone needs more, because a
# stock figure that two works share says little if their other parts differ.
_MIN_NGRAM_COUNTS = {"top_line_minhash": 6, "lead_minhash": 24}
_MAX_SPOOL_MEMORY_BYTES = 2**23


def tabulate_signatures(works: pa.Table, events: pa.Table) -> pa.Table:
    """Return the `signatures` table of one chunk.

    Args:
        works: Its works, with `WORK_COLUMNS`, `kind` and `written_notes`.
        events: All their events, with `EVENT_COLUMNS`.
    """
    work_indices = np.arange(len(works)).repeat(works["written_notes"].to_numpy())
    is_score = pc.equal(works["kind"], "score").to_numpy()[work_indices]
    top_line_rows = np.flatnonzero(events["top_line"].to_numpy())
    lead_rows = np.flatnonzero(events["lead"].to_numpy() & is_score)
    table = works.select(WORK_COLUMNS)
    for name, rows in zip(_MIN_NGRAM_COUNTS, (top_line_rows, lead_rows), strict=True):
        hashes, hash_works = _hash_line_ngrams(works["kind"], events, rows, work_indices[rows])
        signatures, ngram_counts = minhash.compute_signatures(hashes, hash_works, len(works))
        validity = arrow_arrays.wrap_booleans(ngram_counts >= _MIN_NGRAM_COUNTS[name]).buffers()[1]
        buffers = [validity, pa.py_buffer(signatures.tobytes())]
        column = pa.Array.from_buffers(schemas.SIGNATURES.field(name).type, len(works), buffers)
        table = table.append_column(name, column)
    return table


def _hash_line_ngrams(
    kinds: pa.ChunkedArray, events: pa.Table, rows: IntArray, work_indices: IntArray
) -> tuple[NDArray[np.uint32], IntArray]:
    """Return the hash and the work of each n-gram that the events `rows` of one part form."""
    hashes, hash_works = [np.empty(0, np.uint32)], [work_indices[:0]]
    line_ids = work_indices << 16 | events["part"].to_numpy()[rows]
    for kind in kinds.unique().to_pylist():
        has_kind = pc.equal(kinds, kind).to_numpy()[work_indices]
        symbols, symbol_lines = _get_symbols(kind, events, rows[has_kind], line_ids[has_kind])
        kind_hashes, starts = minhash.hash_ngrams(symbols, symbol_lines, _NGRAM_LENGTHS[kind])
        hashes.append(kind_hashes ^ np.uint32(zlib.crc32(kind.encode())))
        hash_works.append(symbol_lines[starts] >> 16)
    return np.concatenate(hashes), np.concatenate(hash_works)


def _get_symbols(
    kind: str, events: pa.Table, rows: IntArray, line_ids: IntArray
) -> tuple[IntArray, IntArray]:
    """Return the intervals or hashed words of the events `rows`, and the line of each."""
    if kind in ("score", "degrees"):
        pitches = events["midi" if kind == "score" else "step"].fill_null(0).to_numpy()[rows]
        is_within_line = line_ids[1:] == line_ids[:-1]
        return np.diff(pitches.astype(np.int64))[is_within_line], line_ids[1:][is_within_line]
    words = events["word"].take(arrow_arrays.wrap_numbers(rows)).combine_chunks()
    encoded = words.dictionary_encode()
    hashes = np.array([zlib.crc32(word.encode()) for word in encoded.dictionary.to_pylist()], int)
    return hashes[encoded.indices.to_numpy()], line_ids


def find_duplicate_groups(chunk_signatures: Iterable[pa.Table]) -> tuple[pa.Table, int]:
    """Group the works of a corpus, given the `signatures` table of every chunk.

    Returns:
        The `duplicates` table: the works that have a near-duplicate, in corpus order. And the
        number of works with the same notes as an earlier work.
    """
    with ExitStack() as stack:
        spools = [
            SignatureSpool(stack.enter_context(SpooledTemporaryFile(_MAX_SPOOL_MEMORY_BYTES)))
            for _ in _MIN_NGRAM_COUNTS
        ]
        works = _spool_signatures(chunk_signatures, spools)
        fingerprints = works["fingerprint"].to_numpy()
        is_comparable = np.array([works[name].to_numpy() for name in _MIN_NGRAM_COUNTS])
        labels = minhash.group_similar_sets(spools, is_comparable, fingerprints, MIN_SIMILARITY)
        members = np.flatnonzero(np.bincount(labels)[labels] > 1)
        _, group_indices = np.unique(labels[members], return_inverse=True)
        # The longest work represents its group, so that an excerpt never replaces the whole.
        note_counts = works["notes"].to_numpy()[members]
        ranked = np.lexsort((fingerprints[members], -note_counts, group_indices))
        first_ranks = np.unique(group_indices[ranked], return_index=True)[1]
        representatives = members[ranked[first_ranks]][group_indices]
        estimates = [
            minhash.estimate_similarities(spool, members, representatives)
            * (is_valid[members] & is_valid[representatives])
            for spool, is_valid in zip(spools, is_comparable, strict=True)
        ]
    similarities = np.max(estimates, axis=0)
    similarities[fingerprints[members] == fingerprints[representatives]] = 1
    columns = [
        works["chunk"].to_numpy()[members],
        works["work_id"].to_numpy()[members],
        group_indices + 1,
        fingerprints[representatives],
        similarities,
    ]
    table = pa.table([*map(arrow_arrays.wrap_numbers, columns)], schema=schemas.DUPLICATES)
    return table, len(members) - len(np.unique(fingerprints[members]))


def _spool_signatures(
    chunk_signatures: Iterable[pa.Table], spools: list[SignatureSpool]
) -> pa.Table:
    """Move each signature column to its spool, and leave in its place whether it is valid.

    Returns:
        The works that have notes, with their `chunk`.
    """
    tables = []
    for chunk_index, table in enumerate(chunk_signatures):
        table = table.filter(table["fingerprint"].is_valid())
        for name, spool in zip(_MIN_NGRAM_COUNTS, spools, strict=True):
            is_valid = table[name].is_valid()
            values = np.frombuffer(b"".join(table[name].drop_null().to_pylist()), np.uint16)
            signatures = np.zeros((len(table), minhash.SIGNATURE_LENGTH), np.uint16)
            signatures[is_valid.to_numpy()] = values.reshape(-1, minhash.SIGNATURE_LENGTH)
            spool.append_signatures(signatures)
            table = replace_column(table, name, is_valid)
        chunk_column = arrow_arrays.wrap_numbers(np.full(len(table), chunk_index, np.int32))
        works = table.select([*WORK_COLUMNS, *_MIN_NGRAM_COUNTS])
        tables.append(works.append_column("chunk", chunk_column))
    return pa.concat_tables(tables)


def count_redundant_works(duplicates: pa.Table) -> int:
    """Return the number of works in `duplicates` beyond the first of each group."""
    return len(duplicates) - pc.count_distinct(duplicates["duplicate_group"]).as_py()
