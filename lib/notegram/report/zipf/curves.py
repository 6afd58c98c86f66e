"""Plot coordinates from a spectrum: rows in which `types` types each have the given `frequency`.

No function expands the spectrum to one point per type, since a pool may have 10⁸ types.
"""

import numpy as np

from notegram.array_types import FloatArray
from notegram.report.plotting import get_column
from notegram.report.result_reader import Row

type Curve = tuple[FloatArray, FloatArray]

_BINS_PER_DECADE = 4
_FIT_POINT_COUNT = 80


def compute_rank_steps(spectrum: list[Row]) -> Curve:
    """Return the rank-frequency curve, as the first and the last rank of each frequency."""
    frequencies, type_counts = _get_descending_columns(spectrum)
    last_ranks = type_counts.cumsum()
    ranks = np.column_stack([last_ranks - type_counts + 1, last_ranks]).ravel()
    return ranks, frequencies.repeat(2)


def bin_ranks(spectrum: list[Row]) -> Curve:
    """Return the mean frequency in logarithmic bins of rank."""
    frequencies, type_counts = _get_descending_columns(spectrum)
    edges = _get_bin_edges(type_counts.sum())
    last_ranks = np.append(0, type_counts.cumsum())
    cumulative_tokens = np.append(0, (type_counts * frequencies).cumsum())
    edge_tokens = np.interp(edges - 1, last_ranks, cumulative_tokens)
    return _get_bin_centres(edges), np.diff(edge_tokens) / np.diff(edges)


def bin_frequencies(spectrum: list[Row]) -> Curve:
    """Return P(f), the proportion of types with frequency f, averaged in logarithmic bins."""
    return _bin_distribution(*_get_descending_columns(spectrum))


def bin_lengths(lengths: list[Row]) -> Curve:
    """Return the proportion of tokens of each length, averaged in logarithmic bins."""
    return _bin_distribution(get_column(lengths, "length"), get_column(lengths, "tokens"))


def evaluate_zipf_mandelbrot(fit: Row) -> Curve:
    """Return the fitted Zipf-Mandelbrot curve at log-spaced ranks."""
    ranks = np.geomspace(1, fit["types"], _FIT_POINT_COUNT)
    return ranks, fit["zm_f1"] * ((ranks + fit["rz"]) / (1 + fit["rz"])) ** -fit["z"]


def evaluate_stretched_exponential(fit: Row) -> Curve:
    """Return the fitted stretched exponential at log-spaced ranks."""
    ranks = np.geomspace(1, fit["types"], _FIT_POINT_COUNT)
    with np.errstate(over="ignore"):  # an infinite decay gives frequency 0
        decay = (ranks / fit["r0"]) ** fit["xi"] - fit["r0"] ** -fit["xi"]
    return ranks, fit["se_f1"] * np.exp(-decay)


def _get_descending_columns(spectrum: list[Row]) -> Curve:
    return get_column(spectrum, "frequency")[::-1], get_column(spectrum, "types")[::-1]


def _bin_distribution(values: FloatArray, counts: FloatArray) -> Curve:
    edges = _get_bin_edges(values.max())
    density = np.histogram(values, edges, weights=counts)[0] / np.diff(edges) / counts.sum()
    return _get_bin_centres(edges)[density > 0], density[density > 0]


def _get_bin_edges(max_value: float) -> FloatArray:
    """Return roughly log-spaced integers from 1 to `max_value + 1`."""
    bin_count = int(np.ceil(_BINS_PER_DECADE * np.log10(max_value + 1)))
    return np.unique(np.geomspace(1, max_value + 1, bin_count + 1).round())


def _get_bin_centres(edges: FloatArray) -> FloatArray:
    return np.sqrt(edges[:-1] * (edges[1:] - 1))
