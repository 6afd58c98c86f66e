"""Corpus statistics for music: n-gram entropy, Zipf's law, surprisal and search."""

# Lazy, so that `notegram --help` imports neither NumPy nor Spark.
lazy from notegram.algorithms.ngca import ngca
lazy from notegram.algorithms.tail_index import tail_test
lazy from notegram.api.functions import (
    compute_entropy,
    compute_surprisal,
    compute_zipf,
    find_pattern,
    ingest_corpus,
    open_corpus,
)
lazy from notegram.notes import read

__version__ = "0.2.0"
__all__ = [
    "compute_entropy",
    "compute_surprisal",
    "compute_zipf",
    "find_pattern",
    "ingest_corpus",
    "ngca",
    "open_corpus",
    "read",
    "tail_test",
]
