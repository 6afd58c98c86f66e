"""Unweighted least-squares fits of two laws to a rank-frequency curve.

Zipf-Mandelbrot, a·(r + rz)^−z, and the stretched exponential, a·exp(−(r/r0)^ξ), both have the form

    f(r) = f1 · exp(−decay · basis(r) / basis(pivot))

with basis(r) = log((r + rz) / (1 + rz)) and r^ξ − 1 respectively. These parameters are nearly
uncorrelated, and stay finite when z, a or r0 diverge. The optimal f1 has a closed form, so
Gauss-Newton optimizes only log(decay) and the shape parameter, which is log(1 + rz) or ξ.
"""

from math import exp, log, log1p, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from notegram.algorithms.gauss_newton import (
    FREQUENCY,
    LOG_RANK,
    RANK,
    WEIGHT,
    compute_standard_error,
    evaluate_basis,
    minimize_rss,
)
from notegram.algorithms.jit import compile_helper, compile_kernel
from notegram.algorithms.zipf_thresholds import MIN_TYPE_COUNT
from notegram.array_types import FloatArray, IntArray

MIN_REPORTED_XI = 0.05  # below this the stretched exponential degenerates to a power law
INITIAL_Z, INITIAL_RZ, INITIAL_XI, INITIAL_R0 = 1.0, 4.0, 0.5, 4.0

# The bounds of the search. A fit that ends on a bound has no finite optimum.
MIN_RZ, MAX_RZ_PER_TYPE = -1 + 1e-6, 1e4
MIN_XI, MAX_XI = 1e-6, 25.0

_MANDELBROT_COLUMNS = ("z", "z_se", "rz", "rz_se", "zm_f1", "zm_rss")
_STRETCHED_COLUMNS = ("xi", "xi_se", "r0", "r0_se", "se_f1", "se_rss")
_EXPONENT, _EXPONENT_SE, _SCALE, _SCALE_SE, _F1, _RSS = range(6)  # indices into either tuple
_BLOCK_DIVISOR = 16  # a quadrature block that starts at rank r spans at most 1 + r // 16 ranks


def fit_spectra(
    frequencies: IntArray, type_counts: IntArray, offsets: IntArray
) -> dict[str, NDArray[Any]]:
    """Fit both laws to each frequency spectrum.

    Args:
        frequencies: Shape (n,). The distinct frequencies, ascending within each spectrum.
        type_counts: Shape (n,). The number of types with each frequency.
        offsets: Shape (spectrum_count + 1,). The start of each spectrum.

    Returns:
        Columns of shape (spectrum_count,), with NaN or None where a value is undefined.

    >>> frequencies = 27720 // np.arange(12, 0, -1)  # exactly 27720 / rank
    >>> fit = fit_spectra(frequencies, np.ones(12, int), np.array([0, 12]))
    >>> fit["z"].round(6), abs(fit["rz"]).round(6), fit["xi"], fit["better_fit"]
    (array([1.]), array([0.]), array([nan]), array(['zipf_mandelbrot'], dtype=object))
    """
    results = np.full((len(offsets) - 1, 2, len(_MANDELBROT_COLUMNS)), np.nan)
    _fit_spectra(frequencies, type_counts, offsets, results)
    names = _MANDELBROT_COLUMNS + _STRETCHED_COLUMNS
    fits = dict(zip(names, [*results[:, 0].T, *results[:, 1].T], strict=True))
    better_fit = np.full(len(results), None)
    better_fit[fits["zm_rss"] < fits["se_rss"]] = "zipf_mandelbrot"
    better_fit[fits["se_rss"] < fits["zm_rss"]] = "stretched_exponential"
    with np.errstate(divide="ignore"):
        return fits | {"better_fit": better_fit, "gamma": 1 + 1 / fits["z"]}


@compile_kernel
def _fit_spectra(
    frequencies: IntArray, type_counts: IntArray, offsets: IntArray, results: FloatArray
) -> None:
    """Fill `results`, of shape (spectrum_count, 2 laws, 6 columns)."""
    for row in range(len(results)):
        start, end = offsets[row], offsets[row + 1]
        type_count = 0
        for index in range(start, end):
            type_count += type_counts[index]
        if type_count < MIN_TYPE_COUNT:
            continue
        if end - start == 1:  # a constant curve: both laws fit exactly, with z = 0 and any rz
            results[row, 0, _EXPONENT] = results[row, 0, _RSS] = results[row, 1, _RSS] = 0.0
            continue
        points = _build_quadrature(frequencies[start:end], type_counts[start:end], type_count)
        pivot = _choose_pivot(points)
        _fit_mandelbrot(points, pivot, type_count, results[row, 0])
        _fit_stretched(points, pivot, type_count, results[row, 1])


@compile_helper
def _build_quadrature(frequencies: IntArray, type_counts: IntArray, type_count: int) -> FloatArray:
    """Return points, shape (m, 4), whose weighted sums match sums over all ranks to 7 digits.

    Each block of ranks with equal frequency becomes a two-point Gaussian rule, which is exact for
    cubics. The cost therefore depends on the number of distinct frequencies, not of types.
    """
    max_block_count = len(type_counts) + _BLOCK_DIVISOR * int(2 + 2 * log(type_count))
    points = np.empty((2 * max_block_count, 4))
    point_count, rank = 0, 1
    for index in range(len(type_counts) - 1, -1, -1):
        end_rank = rank + type_counts[index]
        while rank < end_rank:
            width = min(end_rank - rank, 1 + rank // _BLOCK_DIVISOR)
            midpoint, node_offset = rank + (width - 1) / 2, sqrt((float(width) ** 2 - 1) / 12)
            node_count = min(width, 2)
            for node_index in range(node_count):
                node = midpoint + (2 * node_index - 1) * node_offset
                points[point_count, RANK], points[point_count, LOG_RANK] = node, log(node)
                points[point_count, WEIGHT] = width / node_count
                points[point_count, FREQUENCY] = frequencies[index]
                point_count += 1
            rank += width
    return points[:point_count]


@compile_helper
def _choose_pivot(points: FloatArray) -> float:
    """Return a rank near the geometric mean of the ranks, weighted by squared frequency."""
    weight_sum = log_rank_sum = 0.0
    for index in range(len(points)):
        weight = points[index, WEIGHT] * points[index, FREQUENCY] ** 2
        weight_sum += weight
        log_rank_sum += weight * points[index, LOG_RANK]
    return 1 + 2 * exp(log_rank_sum / weight_sum)


@compile_helper
def _fit_mandelbrot(points: FloatArray, pivot: float, type_count: int, result: FloatArray) -> None:
    min_shape, max_shape = log1p(MIN_RZ), log(MAX_RZ_PER_TYPE * type_count)
    decay = INITIAL_Z * log((pivot + INITIAL_RZ) / (1 + INITIAL_RZ))
    fit = minimize_rss(points, pivot, False, log(decay), log1p(INITIAL_RZ), min_shape, max_shape)
    result[_RSS] = fit.rss
    if min_shape < fit.shape < max_shape:
        shift = exp(fit.shape)
        basis, derivative = evaluate_basis(False, shift, pivot, log(pivot))
        z = exp(fit.log_decay) / basis
        result[_EXPONENT], result[_SCALE], result[_F1] = z, shift - 1, fit.f1
        result[_EXPONENT_SE] = compute_standard_error(fit, type_count, z, -z * derivative / basis)
        result[_SCALE_SE] = compute_standard_error(fit, type_count, 0.0, shift)


@compile_helper
def _fit_stretched(points: FloatArray, pivot: float, type_count: int, result: FloatArray) -> None:
    decay = (pivot**INITIAL_XI - 1) / INITIAL_R0**INITIAL_XI
    fit = minimize_rss(points, pivot, True, log(decay), INITIAL_XI, MIN_XI, MAX_XI)
    result[_RSS] = fit.rss
    xi = fit.shape
    if MIN_REPORTED_XI <= xi < MAX_XI:
        basis, derivative = evaluate_basis(True, xi, pivot, log(pivot))
        log_r0 = (log(basis) - fit.log_decay) / xi
        r0 = exp(log_r0)
        result[_EXPONENT], result[_SCALE], result[_F1] = xi, r0, fit.f1
        result[_EXPONENT_SE] = compute_standard_error(fit, type_count, 0.0, 1.0)
        result[_SCALE_SE] = (
            r0 / xi * compute_standard_error(fit, type_count, -1.0, derivative / basis - log_r0)
        )
