from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import notegram
from notegram.algorithms.ngca import find_ngca_boundaries, ngca
from notegram.algorithms.ragged import get_offsets
from reference import ngca as reference
from reference.units import split_fragments


@st.composite
def generate_repetitive_string(draw):
    """Concatenate repeated motifs, so that repeats overlap and their counts tie."""
    motifs = draw(st.lists(st.text("abc", min_size=1, max_size=7), min_size=1, max_size=4))
    loops = st.tuples(st.sampled_from(motifs), st.integers(1, 5))
    return "".join(motif * count for motif, count in draw(st.lists(loops, max_size=10)))


@settings(max_examples=400)
@given(generate_repetitive_string() | st.text("ab", max_size=60), st.integers(-(2**70), 2**70))
def test_ngca_output_satisfies_the_reference_definition(letters, seed):
    assert reference.is_valid_output(letters, ngca(letters, seed))


def test_is_valid_output_rejects_outputs_that_the_algorithm_cannot_produce():
    letters = "abcxbcyabzbc"
    assert reference.is_valid_output(letters, reference.compress_tokens(letters))
    assert not reference.is_valid_output(letters, list(letters))
    less_frequent_first = ["a-b", "c", "x", "b-c", "y", "a-b", "z", "b-c"]
    assert not reference.is_valid_output(letters, less_frequent_first)


def test_ngca_breaks_ties_uniformly_over_seeds():
    outputs = Counter(" ".join(ngca("abcxabybc", seed)) for seed in range(400))
    assert set(outputs) == {"a-b c x a-b y b c", "a b-c x a b y b-c"}
    assert min(outputs.values()) > 160  # four standard deviations below 200


@given(
    st.lists(st.tuples(generate_repetitive_string(), st.integers(0, 2**62)), min_size=1, max_size=5)
)
def test_find_ngca_boundaries_is_independent_of_the_batch(batch):
    sequences = [np.array([ord(letter) for letter in letters], np.int64) for letters, _ in batch]
    seeds, offsets = [seed for _, seed in batch], get_offsets(list(map(len, sequences)))
    boundaries = find_ngca_boundaries(np.concatenate(sequences), offsets, seeds)
    for codes, seed, (start, end) in zip(sequences, seeds, pairwise(offsets), strict=True):
        expected = find_ngca_boundaries(codes, np.array([0, len(codes)]), [seed])
        actual = boundaries[(start <= boundaries) & (boundaries <= end)] - start
        assert actual.tolist() == expected.tolist()


@pytest.mark.parametrize("period", [1, 40, 1000])
def test_ngca_splits_periodic_input_into_two_halves(period):
    half = tuple(range(period)) * (50_000 // period)
    assert ngca(half * 2) == [half, half]


def test_ngca_handles_more_than_65536_types():
    output = ngca([*range(70_000), 65_536, 65_537])
    assert output[65_535:65_538] == [(65_535,), (65_536, 65_537), (65_538,)]


def test_ngca_returns_input_unchanged_when_it_has_no_repeat():
    assert ngca([]) == []
    assert ngca(iter(["a", "a", "a"])) == ["a", "a", "a"]


@pytest.mark.parametrize(
    ("tokens", "seed", "message"),
    [(5, 0, "tokens must be"), ([[1], [1]], 0, "hashable"), ("abab", 0.5, "seed must be")],
)
def test_ngca_raises_type_error_naming_the_invalid_argument(tokens, seed, message):
    with pytest.raises(TypeError, match=message):
        ngca(tokens, seed)


def test_ngca_reproduces_the_published_example_from_alice(data):
    words = notegram.read(data / "texts/alice.txt")["word"].to_pylist()
    expected = (
        "do-wn the-ra-bbi-t-ho-le a-li-ce-wa-s-be-gi-nni-ng to-ge-t ve-ry-ti-re-d-o-f si-tti-ng"
    )
    assert expected in " ".join(notegram.ngca(split_fragments(words)))
