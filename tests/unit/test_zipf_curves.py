from collections import Counter
from itertools import pairwise

import numpy as np
from pytest import approx

from notegram.report.zipf import curves


def build_spectrum(type_counts):
    return [{"frequency": frequency, "types": count} for frequency, count in type_counts]


def test_bin_ranks_returns_mean_frequency_of_each_bin():
    frequencies = [round(900 / rank**1.1) + 1 for rank in range(1, 1000)]
    edges = [1, 2, 3, 6, 10, 18, 32, 56, 100, 178, 316, 562, 1000]  # four bins per decade
    expected = [np.mean(frequencies[start - 1 : end - 1]) for start, end in pairwise(edges)]
    spectrum = build_spectrum(sorted(Counter(frequencies).items()))
    assert curves.bin_ranks(spectrum)[1] == approx(expected)


def test_bin_frequencies_divides_type_proportions_by_bin_width():
    centres, densities = curves.bin_frequencies(build_spectrum([(1, 6), (3, 2), (5, 1), (999, 1)]))
    assert centres == approx([1, (3 * 5) ** 0.5, (562 * 999) ** 0.5])
    assert densities == approx([0.6, 0.3 / 3, 0.1 / 438])


def test_evaluated_fits_equal_the_published_formulas():
    fit = {"types": 500, "z": 1.98, "rz": 56, "xi": 0.582, "r0": 26.5}
    fit |= {"zm_f1": 7 * 57**-1.98, "se_f1": 7 * np.exp(-((1 / 26.5) ** 0.582))}
    ranks, frequencies = curves.evaluate_zipf_mandelbrot(fit)
    assert frequencies == approx(7 * (ranks + 56) ** -1.98)
    ranks, frequencies = curves.evaluate_stretched_exponential(fit)
    assert frequencies == approx(7 * np.exp(-((ranks / 26.5) ** 0.582)))
