"""Maximum-likelihood fits of a log-normal and a stretched exponential to integers x >= xmin.

The probability of x is the continuous distribution's mass on [x − ½, x + ½). With
t = log(x / (xmin − ½)), both are parameterized by a slope a and a curvature c >= 0:

    log-normal:             density of t ∝ exp(−a·t − c·t² / 2), where c = 1 / σ²
    stretched exponential:  survival = exp(−a · (exp(c·t) − 1) / c), where c = β

At c = 0 both are a Pareto distribution. The usual parameters diverge there, but these stay finite.
"""

from math import erfc, exp, expm1, inf, isnan, log, log1p, pi, sqrt

import numpy as np

from notegram.algorithms.jit import compile_helper, compile_kernel
from notegram.array_types import FloatArray

_MIN_CURVATURE = 1e-16
_MAX_ITERATIONS = 2000
_TOLERANCE = 1e-13  # on the range of the loss over the simplex, relative to the loss


@compile_kernel
def fit_alternative(
    is_stretched: bool, edges: FloatArray, counts: FloatArray, log_probabilities: FloatArray
) -> tuple[float, float]:
    """Maximize the likelihood by the Nelder-Mead method, and return the slope and the curvature.

    Args:
        is_stretched: Whether to fit the stretched exponential instead of the log-normal.
        edges: Shape (n, 2). The value of t at x − ½ and x + ½, for each distinct x.
        counts: Shape (n,). The multiplicity of each x.
        log_probabilities: Shape (n,). Receives log p(x) under the fitted distribution.
    """
    weight_sum = t_sum = 0.0
    for index in range(len(counts)):
        weight_sum += counts[index]
        t_sum += counts[index] * (edges[index, 0] + edges[index, 1]) / 2
    scale = weight_sum / t_sum  # the Pareto estimate of the slope
    data = is_stretched, scale, edges, counts, log_probabilities

    # A vertex is (loss, u, v). The simplex starts near the Pareto fit.
    a, b, c = (
        _evaluate_vertex(data, 0.0, 0.3),
        _evaluate_vertex(data, -0.4, 0.3),
        _evaluate_vertex(data, -0.2, 0.6),
    )
    for _ in range(_MAX_ITERATIONS):
        a, b = (b, a) if b[0] < a[0] else (a, b)
        b, c = (c, b) if c[0] < b[0] else (b, c)
        a, b = (b, a) if b[0] < a[0] else (a, b)
        if c[0] - a[0] <= _TOLERANCE * a[0]:
            break
        u, v = (a[1] + b[1]) / 2, (a[2] + b[2]) / 2
        du, dv = u - c[1], v - c[2]
        reflected = _evaluate_vertex(data, u + du, v + dv)
        if reflected[0] < a[0]:
            expanded = _evaluate_vertex(data, u + 2 * du, v + 2 * dv)
            c = expanded if expanded[0] < reflected[0] else reflected
        elif reflected[0] < b[0]:
            c = reflected
        else:
            contracted = _evaluate_vertex(data, u - du / 2, v - dv / 2)
            if contracted[0] >= c[0]:  # shrink towards a
                b = _evaluate_vertex(data, u, v)
                contracted = _evaluate_vertex(data, (a[1] + c[1]) / 2, (a[2] + c[2]) / 2)
            c = contracted
    _evaluate_vertex(data, a[1], a[2])
    return _get_parameters(is_stretched, scale, a[1], a[2])


@compile_helper
def _get_parameters(is_stretched: bool, scale: float, u: float, v: float) -> tuple[float, float]:
    """Map the unconstrained coordinates (u, v) to the slope and the curvature."""
    if is_stretched:
        return scale * exp(u), max(scale * v * v, _MIN_CURVATURE)
    return scale * (1 + u), max((scale * v) ** 2, _MIN_CURVATURE)


@compile_helper
def _evaluate_vertex(
    data: tuple[bool, float, FloatArray, FloatArray, FloatArray], u: float, v: float
) -> tuple[float, float, float]:
    """Return the negative log-likelihood at (u, v), with u and v, and fill `log_probabilities`."""
    is_stretched, scale, edges, counts, log_probabilities = data
    slope, curvature = _get_parameters(is_stretched, scale, u, v)
    loss = 0.0
    for index in range(len(counts)):
        lower = _compute_log_survival(is_stretched, slope, curvature, edges[index, 0])
        upper = _compute_log_survival(is_stretched, slope, curvature, edges[index, 1])
        log_probabilities[index] = lower + np.log(-expm1(upper - lower))
        loss -= counts[index] * log_probabilities[index]
    return inf if isnan(loss) else loss, u, v


@compile_helper
def _compute_log_survival(is_stretched: bool, slope: float, curvature: float, t: float) -> float:
    if is_stretched:
        return -slope * expm1(curvature * t) / curvature
    z0 = slope / sqrt(curvature)
    z = z0 + sqrt(curvature) * t
    if z0 < 0:
        return _compute_log_normal_tail(z) - _compute_log_normal_tail(z0)
    # z0 diverges as the curvature tends to 0, so z² − z0² is expanded to avoid cancellation.
    exponent = -slope * t - curvature * t * t / 2
    return exponent + _compute_log_scaled_tail(z) - _compute_log_scaled_tail(z0)


@compile_helper
def _compute_log_normal_tail(z: float) -> float:
    """Return log P(Z > z) for a standard normal Z."""
    if z < 0:
        return log1p(-erfc(-z / sqrt(2)) / 2)
    return _compute_log_scaled_tail(z) - z * z / 2


@compile_helper
def _compute_log_scaled_tail(z: float) -> float:
    """Return log P(Z > z) + z² / 2 for z >= 0, by the asymptotic series where erfc underflows."""
    if z < 35:
        return log(erfc(z / sqrt(2)) / 2) + z * z / 2
    w = 1 / (z * z)
    return log1p(w * (-1 + w * (3 + w * (-15 + w * 105)))) - log(z * sqrt(2 * pi))
