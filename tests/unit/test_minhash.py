import io
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from notegram.algorithms import minhash
from notegram.corpus import signature_spool


def sign_sets(sets):
    elements = np.concatenate([np.array(list(values), np.int64) for values in sets])
    set_indices = np.arange(len(sets)).repeat([len(values) for values in sets])
    hashes, _ = minhash.hash_ngrams(elements, set_indices, 1)
    return minhash.compute_signatures(hashes, set_indices, len(sets))


def group_sets(sets):
    signatures, sizes = sign_sets(sets)
    bands = minhash.split_into_bands(signatures)
    return minhash.group_similar_sets([bands], sizes[None] > 0, np.arange(len(sets)), 0.3)


@given(st.lists(st.lists(st.integers(-2, 2), max_size=12), max_size=5), st.integers(1, 4))
def test_hash_ngrams_is_equal_exactly_for_equal_ngrams(sequences, length):
    symbols = np.array([symbol for sequence in sequences for symbol in sequence], np.int64)
    sequence_ids = np.arange(len(sequences)).repeat([len(sequence) for sequence in sequences])
    ngrams = [tuple(s[i : i + length]) for s in sequences for i in range(len(s) - length + 1)]
    hashes, starts = minhash.hash_ngrams(symbols, sequence_ids, length)
    assert [tuple(symbols[start : start + length]) for start in starts] == ngrams
    assert len(set(zip(hashes, ngrams, strict=True))) == len(set(hashes)) == len(set(ngrams))


@given(st.lists(st.lists(st.integers(0, 50), max_size=20), min_size=1, max_size=5))
def test_compute_signatures_depends_only_on_distinct_elements(lists):
    signatures, sizes = sign_sets(lists)
    assert sizes.tolist() == [len(set(values)) for values in lists]
    for signature, values in zip(signatures, lists, strict=True):
        assert (signature == sign_sets([set(values)])[0][0]).all()


@pytest.mark.parametrize(("size", "shared_count"), [(10, 5), (300, 0), (300, 140), (300, 280)])
def test_estimate_similarities_has_binomial_mean_and_deviation(size, shared_count):
    starts = 1000 * np.arange(400)
    offsets = (0, size - shared_count)
    sets = [range(start + offset, start + offset + size) for start in starts for offset in offsets]
    left = np.arange(0, len(sets), 2)
    bands = minhash.split_into_bands(sign_sets(sets)[0])
    estimates = minhash.estimate_similarities(bands, left, left + 1)
    jaccard = shared_count / (2 * size - shared_count)
    expected_deviation = np.sqrt(jaccard * (1 - jaccard) / minhash.SIGNATURE_LENGTH)
    assert estimates.mean() == pytest.approx(jaccard, abs=0.01)
    assert estimates.std() == pytest.approx(expected_deviation, abs=0.006)


@pytest.mark.parametrize("seed", range(5))
def test_estimate_similarities_from_a_spool_is_the_share_of_equal_values(seed, monkeypatch):
    monkeypatch.setattr(signature_spool, "_WORKS_PER_BLOCK", 16)
    rng = np.random.default_rng(seed)
    signatures = rng.integers(3, size=(100, minhash.SIGNATURE_LENGTH), dtype=np.uint16)
    spool = signature_spool.SignatureSpool(io.BytesIO())
    for chunk in np.split(signatures, np.sort(rng.integers(100, size=20))):
        spool.append_signatures(chunk)
    left, right = rng.integers(100, size=(2, 300))
    expected = (signatures[left] == signatures[right]).mean(axis=1)
    assert minhash.estimate_similarities(spool, left, right).tolist() == expected.tolist()


@pytest.mark.parametrize("seed", range(5))
def test_group_similar_sets_matches_all_pairs_comparison(seed):
    rng = np.random.default_rng(seed)
    # Sets of one family overlap by a Jaccard similarity of at least 0.5, and families by none.
    starts = 1000 * rng.integers(30, size=80) + rng.integers(30, size=80)
    sets = [set(range(start, start + 100)) for start in starts]
    expected = list(range(len(sets)))
    for first, second in itertools.combinations(range(len(sets)), 2):
        if len(sets[first] & sets[second]) >= 0.3 * len(sets[first] | sets[second]):
            expected[second] = min(expected[second], expected[first])
    assert group_sets(sets).tolist() == expected


def test_group_similar_sets_links_chains_transitively():
    starts = np.random.default_rng(0).permutation(200) * 20
    assert not group_sets([range(start, start + 100) for start in starts]).any()


def test_group_similar_sets_compares_linearly_many_pairs_of_10000_copies(monkeypatch):
    pair_counts, estimate_similarities = [], minhash.estimate_similarities

    def count_pairs(bands, left, right):
        pair_counts.append(len(left))
        return estimate_similarities(bands, left, right)

    monkeypatch.setattr(minhash, "estimate_similarities", count_pairs)
    copies = [[*range(40), *range(100 + 5 * n, 105 + 5 * n)] for n in range(10_000)]
    assert not group_sets(copies).any()
    assert sum(pair_counts) < 3 * len(copies)
