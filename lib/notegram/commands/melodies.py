"""Selection and encoding of melodies, for the analyses that count n-grams."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from notegram.arrow_tables import replace_column
from notegram.config import Entropy, Surprisal
from notegram.corpus.selection import EventReader, Selection
from notegram.errors import NotegramError
from notegram.execution.executor import Batches, Dataset
from notegram.music.encoding import (
    VOCABULARY_SCHEMA,
    EncodedSequences,
    Encoding,
    merge_vocabularies,
)
from notegram.music.key_names import get_default_mode


def create_encoding(config: Entropy | Surprisal, kind: str) -> Encoding:
    """Return the encoding that `config` selects for works of `kind`."""
    mode = config.mode or get_default_mode(config.key, kind)
    uses_all_modes = mode == "any" or kind in ("text", "tokens")
    return Encoding(kind, config.viewpoint, config.melody, None if uses_all_modes else mode)


def get_single_kind(selection: Selection) -> str:
    """Return the kind of the used works of `selection`, or raise if they have several."""
    kinds = sorted({counts.kind for counts in selection.used_counts})
    if len(kinds) > 1:
        raise NotegramError(
            f"works of the kinds {' and '.join(kinds)} have different symbols: "
            f"choose one with --where \"kind = '{kinds[0]}'\""
        )
    return kinds[0]


def count_melody_tokens(
    config: Entropy | Surprisal, works: pa.Table, read_events: EventReader
) -> pa.Table:
    """Set the `tokens` of `works` to their symbol counts, and exclude those with no symbol."""
    token_counts = np.zeros(len(works), np.int64)
    exclusion_reasons = works["left_out"].to_numpy().astype(object)
    is_used = works["left_out"].is_null()
    for kind in pc.unique(works["kind"].filter(is_used)).to_pylist():
        encoding = create_encoding(config, kind)
        rows = np.flatnonzero(pc.and_(is_used, pc.equal(works["kind"], kind)))
        kind_works = works.take(rows)
        events = read_events(encoding.columns, kind_works)
        token_counts[rows] = encoding.count_tokens(kind_works, events)
        reason = f"no melody in a {encoding.mode} key (--mode any includes them)"
        exclusion_reasons[rows[token_counts[rows] == 0]] = reason if encoding.mode else "no melody"
    has_no_part = pc.and_(is_used, pc.equal(works["melody_part"], 0)).fill_null(False).to_numpy()
    exclusion_reasons[has_no_part & (token_counts == 0)] = (
        "no part matches --part or the metadata's melody_part"
    )
    works = replace_column(works, "left_out", pa.array(exclusion_reasons, pa.string()))
    return replace_column(works, "tokens", pa.array(token_counts))


def map_encoded_chunks(
    selection: Selection,
    encoding: Encoding,
    function: Callable[[pa.Table, EncodedSequences], pa.Table],
    schema: pa.Schema,
) -> Dataset:
    """Encode each chunk, and return the rows that `function` derives from it.

    Args:
        selection: The works to encode.
        encoding: Converts their events to symbols.
        function: Receives a chunk's used works and their sequences.
        schema: The schema of the result.
    """

    def process_chunk(works: pa.Table, events: pa.Table) -> pa.Table:
        return function(works, encoding.encode_events(works, events))

    return selection.map_chunks(encoding.columns, process_chunk, schema)


def collect_vocabulary(selection: Selection, encoding: Encoding) -> pa.Table:
    """Return the label of every symbol that `encoding` gives the used works of `selection`."""

    def merge_partition(batches: Batches) -> Iterator[pa.Table]:
        yield merge_vocabularies(map(pa.table, batches))

    vocabularies = map_encoded_chunks(
        selection, encoding, lambda _, encoded: encoded.build_vocabulary(), VOCABULARY_SCHEMA
    )
    merged = vocabularies.map_partitions(merge_partition, VOCABULARY_SCHEMA)
    return merge_vocabularies([merged.collect_table()])
