"""A literal implementation of Perotti and Billoni's Algorithm 1, for string tokens."""

import random
from itertools import accumulate


def find_most_frequent_repeats(sequence, n):
    """Return the non-overlapping starts, from the left, of each most frequent repeated n-gram."""
    starts_by_ngram = {}
    for start in range(len(sequence) - n + 1):
        starts = starts_by_ngram.setdefault(sequence[start : start + n], [])
        if not starts or start >= starts[-1] + n:
            starts.append(start)
    max_count = max(map(len, starts_by_ngram.values()), default=0)
    return [starts for starts in starts_by_ngram.values() if len(starts) == max_count >= 2]


def get_max_repeat_length(sequence):
    """Return the length of the longest repeat, by exponential search."""
    n, stride = 1, 1
    while stride:
        if find_most_frequent_repeats(sequence, n + stride):
            n, stride = n + stride, 2 * stride
        else:
            stride //= 2
    return n


def replace_ngrams(sequence, starts, n):
    tokens = list(sequence)
    for start in reversed(starts):
        tokens[start : start + n] = ["-".join(tokens[start : start + n])]
    return tuple(tokens)


def compress_tokens(tokens, seed=0):
    rng = random.Random(seed)
    sequence = tuple(tokens)
    n = get_max_repeat_length(sequence)
    while n > 1:
        if repeats := find_most_frequent_repeats(sequence, n):
            sequence = replace_ngrams(sequence, rng.choice(repeats), n)
        else:
            n -= 1
    return list(sequence)


def get_merged_tokens(sequence):
    """Return each merged token with its offset in the input, whose tokens must not contain `-`."""
    starts = accumulate((token.count("-") + 1 for token in sequence), initial=0)
    return {(start, token) for start, token in zip(starts, sequence, strict=False) if "-" in token}


def is_valid_output(tokens, output):
    """Return whether some sequence of tie-breaks turns `tokens` into `output`."""
    sequence, expected = tuple(tokens), get_merged_tokens(output)
    for n in range(get_max_repeat_length(sequence), 1, -1):
        while repeats := find_most_frequent_repeats(sequence, n):
            # The replacements that `output` contains are disjoint, so their order is irrelevant.
            candidates = (replace_ngrams(sequence, starts, n) for starts in repeats)
            sequence = next((c for c in candidates if get_merged_tokens(c) <= expected), None)
            if sequence is None:
                return False
    return list(sequence) == output
