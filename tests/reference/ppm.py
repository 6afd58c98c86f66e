"""A literal, unoptimised PPM that follows the formulas in docs/surprisal.md.

A line is a list of melodies that share a short-term store.
"""

from collections import Counter, defaultdict
from math import log2, prod
from typing import NamedTuple

END = "end"


class Variant(NamedTuple):
    order_bound: int | None = 5
    escape: str = "c"
    update_exclusion: bool = False
    exclusion: bool = True


DEFAULT_VARIANTS = Variant(), Variant()


class Store:
    def __init__(self, variant):
        self.variant = variant
        self.full_counts, self.excluded_counts = defaultdict(Counter), defaultdict(Counter)

    def get_contexts(self, history):
        """Return the suffixes of `history` that can matter, indexed by order."""
        length = len(history)
        if self.variant.order_bound is not None and not self.variant.update_exclusion:
            length = min(length, self.variant.order_bound)
        return [tuple(history[len(history) - order :]) for order in range(length + 1)]

    def count_symbol(self, history, symbol):
        is_novel = self.variant.update_exclusion
        for context in reversed(self.get_contexts(history)):
            if is_novel:
                self.excluded_counts[context][symbol] += 1
                is_novel = symbol not in self.full_counts[context]
            self.full_counts[context][symbol] += 1

    def count_melody(self, melody):
        for index, symbol in enumerate([*melody, END]):
            self.count_symbol(melody[:index], symbol)

    def predict_symbol(self, history, alphabet):
        variant = self.variant
        contexts = [context for context in self.get_contexts(history) if self.full_counts[context]]
        start = longest = len(contexts) - 1
        if variant.order_bound is not None:
            start = min(longest, variant.order_bound)
        else:
            orders = range(1, longest + 1)
            start = next((k for k in orders if len(self.full_counts[contexts[k]]) == 1), longest)
        distribution, escape, previous = dict.fromkeys(alphabet, 0.0), 1.0, {}
        discount = {"b": 1, "d": 0.5}.get(variant.escape, 0)
        for order in range(start, -1, -1):
            is_excluded = variant.update_exclusion and not order == start < longest
            counts = (self.excluded_counts if is_excluded else self.full_counts)[contexts[order]]
            counts = {symbol: count for symbol, count in counts.items() if symbol in distribution}
            omitted = previous if variant.exclusion else {}
            mass = sum(count - discount for key, count in counts.items() if key not in omitted)
            if mass:
                escape_count = get_escape_count(variant.escape, list(counts.values()))
                for symbol, count in counts.items():
                    distribution[symbol] += escape * (count - discount) / (mass + escape_count)
                escape *= escape_count / (mass + escape_count)
            previous = counts
        size = len(alphabet) + 1 - len(previous) if variant.exclusion else len(alphabet)
        return normalize_distribution({key: p + escape / size for key, p in distribution.items()})


def get_escape_count(method, counts):
    if method == "x":
        return counts.count(1) + 1
    return {"a": 1, "b": len(counts), "c": len(counts), "d": len(counts) / 2}[method]


def normalize_distribution(distribution):
    total = sum(distribution.values())
    return {symbol: value / total for symbol, value in distribution.items()}


def compute_entropy(distribution):
    return -sum(value * log2(value) for value in distribution.values())


def combine_distributions(distributions, bias):
    weights = [(compute_entropy(distribution) or 1) ** -bias for distribution in distributions]
    pairs = [
        (item, weight / sum(weights)) for item, weight in zip(distributions, weights, strict=True)
    ]
    return normalize_distribution(
        {key: prod([item[key] ** weight for item, weight in pairs]) for key in distributions[0]}
    )


def compute_measures(training, scored, alphabet, variants=DEFAULT_VARIANTS, learns=False):
    """Yield each scored note's information content and entropy: combined, long-term, short-term."""
    long_term = Store(variants[0])
    for line in training:
        for melody in line:
            long_term.count_melody(melody)
    for line in scored:
        stores = [long_term, Store(variants[1])]
        for melody in line:
            for index, symbol in enumerate(melody):
                predictions = [store.predict_symbol(melody[:index], alphabet) for store in stores]
                yield [
                    bits
                    for distribution in (combine_distributions(predictions, 7), *predictions)
                    for bits in (-log2(distribution[symbol]), compute_entropy(distribution))
                ]
                for store in stores if learns else stores[1:]:
                    store.count_symbol(melody[:index], symbol)
            if learns:
                long_term.count_symbol(melody, END)


def cross_validate(lines, folds, variants=DEFAULT_VARIANTS, learns=False):
    """Return the measures of every note, with each line predicted from the other folds."""
    alphabet = sorted({symbol for line in lines for melody in line for symbol in melody})
    pairs, measures = list(zip(lines, folds, strict=True)), {}
    for fold in set(folds):
        training = [line for line, other in pairs if other != fold]
        scored = [line for line, other in pairs if other == fold]
        measures[fold] = compute_measures(training, scored, alphabet, variants, learns)
    return [next(measures[fold]) for line, fold in pairs for melody in line for _ in melody]
