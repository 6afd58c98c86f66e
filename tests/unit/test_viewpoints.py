from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from notegram.errors import NotegramError
from notegram.ingest.tabulation import tabulate_pieces
from notegram.music.encoding import VOCABULARY_SCHEMA, Encoding, get_labels, merge_vocabularies
from notegram.readers import formats

TUNE = "X:1\nM:3/4\nL:1/4\nK:D\nA | d3/2 c/ {e}d- | d z F |]\n"  # A4 D5 C#5 D5 F#4


def encode_text(text, format="abc", **options):
    pieces = formats.parse_file(text.encode(), format)
    return Encoding(**options).encode_events(*tabulate_pieces(pieces, range(len(pieces))))


def encode_tokens(sequences, viewpoint="paper"):
    works = pa.table({"work_id": range(len(sequences))})
    work_ids = [index for index, tokens in enumerate(sequences) for _ in tokens]
    nulls = pa.nulls(len(work_ids), pa.int16())
    words = [token for tokens in sequences for token in tokens]
    events = pa.table({"work_id": work_ids, "part": nulls, "segment": nulls, "word": words})
    return Encoding("tokens", viewpoint).encode_events(works, events)


def split_sequences(encoded):
    return [encoded.symbols[start:end].tolist() for start, end in pairwise(encoded.offsets)]


def label_symbols(encoded):
    return get_labels(encoded.build_vocabulary(), encoded.symbols).to_pylist()


@pytest.mark.parametrize(
    ("viewpoint", "expected"),
    [
        ("paper", [67, 72, 71, 72, 64]),
        ("pitch", [69, 74, 73, 74, 66]),
        ("pitch_class", [9, 2, 1, 2, 6]),
        ("scale_degree", [7, 0, 11, 0, 4]),
        ("interval", [5, -1, 1, -8]),
        ("contour", [1, -1, 1, -1]),
        ("duration", [1, 1.5, 0.5, 2, 1]),
        ("duration_ratio", [1.5, 1 / 3, 4, 0.5]),
        ("position", [2, 0, 1.5, 2, 2]),
        ("downbeat", [0, 1, 0, 0, 0]),
        ("interval_from_first", [5, 4, 5, -3]),
        ("ioi", [1, 1.5, 0.5, 3]),
        ("ioi_ratio", [1.5, 1 / 3, 6]),
    ],
)
def test_encode_events_returns_viewpoint_values(viewpoint, expected):
    assert split_sequences(encode_text(TUNE, viewpoint=viewpoint)) == [expected]


def test_linked_symbols_are_equal_when_all_components_are_equal():
    encoded = encode_text("X:1\nL:1/4\nK:C\nC D E2 C D E|]", viewpoint="Interval + duration")
    (symbols,) = split_sequences(encoded)
    assert [symbols.index(symbol) for symbol in symbols] == [0, 1, 2, 0, 0]


def test_linked_symbols_are_labelled_as_tuples():
    encoded = encode_text(TUNE, viewpoint="interval+duration")
    assert label_symbols(encoded) == ["(5, 1.5)", "(-1, 0.5)", "(1, 2)", "(-8, 1)"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [[60, 64, 67], [60, 64, 67]]),
        ({"mode": "minor"}, [[60, 63, 67]]),
        ({"mode": None, "viewpoint": "interval"}, [[4, 3], [3, 4], [4, 3]]),
    ],
)
def test_encode_events_splits_at_key_changes_and_filters_by_mode(options, expected):
    tune = "X:1\nL:1/4\nK:C\nCEG|[K:Am]Ace|[K:G]GBd|]"
    assert split_sequences(encode_text(tune, **options)) == expected


def test_encode_events_returns_one_sequence_per_part_when_melody_is_parts():
    duet = "X:1\nL:1/4\nK:C\nV:1\n[ce]c|]\nV:2\nE,C,|]"
    assert split_sequences(encode_text(duet, melody="lead")) == [[76, 72]]
    assert split_sequences(encode_text(duet, melody="parts")) == [[76, 72], [52, 48]]


def test_text_is_encoded_as_letters_of_words_joined_by_one_space():
    encoded = encode_text("Don't  go,\nZoë!", "text", kind="text")
    assert encoded.symbols.tolist() == [ord(letter) for letter in "dont go zoë"]
    assert label_symbols(encoded) == list("dont go zoë")


@pytest.mark.parametrize("viewpoint", ["paper", "pitch"])
def test_tokens_have_exact_labels_and_equal_symbols_across_chunks(viewpoint):
    first = encode_tokens([["I", "i", "V7"], ["ii°6", "I"]], viewpoint)
    second = encode_tokens([["V", "V7", "I"]], viewpoint)
    vocabulary = merge_vocabularies([first.build_vocabulary(), second.build_vocabulary()])
    assert first.offsets.tolist() == [0, 3, 5]
    assert sorted(vocabulary["label"].to_pylist()) == ["I", "V", "V7", "i", "ii°6"]
    assert get_labels(vocabulary, second.symbols).to_pylist() == ["V", "V7", "I"]
    assert np.array_equal(first.symbols[[2, 0]], second.symbols[1:])


def test_merge_vocabularies_raises_on_hash_collision():
    vocabulary = pa.table([[1.0, 1.0], ["a", "b"]], schema=VOCABULARY_SCHEMA)
    with pytest.raises(NotegramError, match="same hash"):
        merge_vocabularies([vocabulary])


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        (Encoding(viewpoint="colour"), "no viewpoint 'colour'"),
        (Encoding(viewpoint="paper+duration"), "cannot be linked"),
        (Encoding(kind="degrees", viewpoint="duration"), "only the viewpoints paper, pitch"),
        (Encoding(kind="tokens", viewpoint="interval"), "only the viewpoints paper, pitch$"),
    ],
)
def test_columns_raises_when_viewpoint_is_invalid(encoding, message):
    with pytest.raises(NotegramError, match=message):
        assert encoding.columns
