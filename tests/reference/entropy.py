"""Conditional entropy and its permutation baseline, computed one note at a time."""

from collections import Counter, defaultdict
from itertools import permutations
from math import log2
from statistics import fmean

from scipy.stats import hypergeom


def collect_targets(melodies, order, octave=None):
    """Map each context to its targets. `octave` is (lowest pitch, size) of the octave shift."""
    targets = defaultdict(list)
    for melody in melodies:
        padded = ["*"] * order + list(melody)
        for end in range(order, len(padded)):
            ngram = padded[end - order : end + 1]
            if octave and order and ngram[-2] != "*":
                lowest, size = octave
                while not lowest <= ngram[-2] < lowest + size:
                    shift = size if ngram[-2] < lowest else -size
                    ngram = [symbol if symbol == "*" else symbol + shift for symbol in ngram]
            targets[tuple(ngram[:-1])].append(ngram[-1])
    return dict(targets)


def collect_cross_work_targets(works, order, octave=None):
    """Like `collect_targets`, with only the first target of each context in each work."""
    targets = defaultdict(list)
    for melodies in works:
        for context, work_targets in collect_targets(melodies, order, octave).items():
            targets[context].append(work_targets[0])
    return dict(targets)


def compute_benefit_pct(targets):
    baseline = compute_weighted_mean(targets, compute_hypergeometric_baselines(targets))
    return 100 * (1 - compute_conditional_entropy(targets) / baseline) if baseline else None


def compute_entropy(tokens):
    return sum(n / len(tokens) * log2(len(tokens) / n) for n in Counter(tokens).values())


def compute_weighted_mean(targets, entropies):
    token_count = sum(map(len, targets.values()))
    return sum(len(targets[context]) * entropies[context] for context in targets) / token_count


def compute_conditional_entropy(targets):
    entropies = {context: compute_entropy(tokens) for context, tokens in targets.items()}
    return compute_weighted_mean(targets, entropies)


def iterate_parents(targets):
    """Yield the child contexts of each parent context, and all their targets."""
    children = defaultdict(list)
    for context in targets:
        children[context[1:]].append(context)
    for contexts in children.values():
        yield contexts, [token for context in contexts for token in targets[context]]


def enumerate_baselines(targets):
    """Return each context's mean entropy over every permutation of its parent's targets."""
    means = {}
    for contexts, parent_targets in iterate_parents(targets):
        orderings, start = set(permutations(parent_targets)), 0
        for context in contexts:
            end = start + len(targets[context])
            means[context] = fmean(compute_entropy(tokens[start:end]) for tokens in orderings)
            start = end
    return means


def compute_hypergeometric_baselines(targets):
    """Return the means of `enumerate_baselines` from the whole hypergeometric distribution."""
    means = {}
    for contexts, parent_targets in iterate_parents(targets):
        population = len(parent_targets)
        for context in contexts:
            n = len(targets[context])
            means[context] = sum(
                probability * k / n * log2(n / k)
                for count in Counter(parent_targets).values()
                for k, probability in enumerate(
                    hypergeom.pmf(range(1, n + 1), population, count, n), 1
                )
            )
    return means
