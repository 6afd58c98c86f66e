"""Trust-region Gauss-Newton for the two-parameter model that `curve_fitting` defines.

`points` has shape (m, 4), with the columns `RANK`, `LOG_RANK`, `WEIGHT` and `FREQUENCY`.
"""

from math import exp, expm1, log, log1p, sqrt
from typing import NamedTuple

from notegram.algorithms.jit import compile_helper
from notegram.array_types import FloatArray

RANK, LOG_RANK, WEIGHT, FREQUENCY = range(4)
_MAX_ITERATIONS = 200
_TOLERANCE = 1e-11  # on the predicted reduction of the RSS, relative to the RSS


class Fit(NamedTuple):
    """Parameter values, with the normal equations JᵀJ · step = Jᵀr in (log_decay, shape)."""

    log_decay: float
    shape: float
    f1: float
    rss: float
    hessian_decay: float
    hessian_mixed: float
    hessian_shape: float
    gradient_decay: float  # Jᵀr, which points in the direction of decreasing RSS
    gradient_shape: float


@compile_helper
def evaluate_basis(
    is_stretched: bool, xi_or_shift: float, rank: float, log_rank: float
) -> tuple[float, float]:
    """Return basis(rank) and its derivative with respect to the shape, given ξ or 1 + rz."""
    if is_stretched:
        basis = expm1(xi_or_shift * log_rank)
        return basis, (basis + 1) * log_rank
    return log1p((rank - 1) / xi_or_shift), (1 - rank) / (rank - 1 + xi_or_shift)


@compile_helper
def minimize_rss(
    points: FloatArray,
    pivot: float,
    is_stretched: bool,
    log_decay: float,
    shape: float,
    min_shape: float,
    max_shape: float,
) -> Fit:
    """Minimize the RSS from the initial `log_decay` and `shape`, within the bounds on `shape`."""
    best_fit = _evaluate_fit(points, pivot, is_stretched, log_decay, shape)
    trust_radius = 2.0
    for _ in range(_MAX_ITERATIONS):
        decay_step, shape_step = _compute_step(best_fit, trust_radius, min_shape, max_shape)
        predicted_gain = decay_step * best_fit.gradient_decay + shape_step * best_fit.gradient_shape
        if not predicted_gain > _TOLERANCE * best_fit.rss:
            break
        shape = min(max(best_fit.shape + shape_step, min_shape), max_shape)
        fit = _evaluate_fit(points, pivot, is_stretched, best_fit.log_decay + decay_step, shape)
        step_norm = max(abs(decay_step), abs(shape_step))
        actual_gain = best_fit.rss - fit.rss
        if actual_gain > predicted_gain / 4:
            trust_radius = max(trust_radius, 2 * step_norm)
        else:
            trust_radius = step_norm / 2
        if actual_gain > 0:
            best_fit = fit
    return best_fit


@compile_helper
def compute_standard_error(
    fit: Fit, type_count: int, decay_derivative: float, shape_derivative: float
) -> float:
    """Return the delta-method standard error of a quantity with these partial derivatives."""
    unit_variance = (
        decay_derivative**2 * fit.hessian_shape
        - 2 * decay_derivative * shape_derivative * fit.hessian_mixed
        + shape_derivative**2 * fit.hessian_decay
    ) / (fit.hessian_decay * fit.hessian_shape - fit.hessian_mixed**2)
    return sqrt(unit_variance * fit.rss / (type_count - 3))


@compile_helper
def _evaluate_fit(
    points: FloatArray, pivot: float, is_stretched: bool, log_decay: float, shape: float
) -> Fit:
    xi_or_shift = shape if is_stretched else exp(shape)
    pivot_basis, pivot_derivative = evaluate_basis(is_stretched, xi_or_shift, pivot, log(pivot))
    rate, log_derivative = exp(log_decay) / pivot_basis, pivot_derivative / pivot_basis
    # Inner products of the data f, the model m, and its derivatives a (log_decay) and b (shape).
    ff = fm = fa = fb = mm = ma = mb = aa = ab = bb = 0.0
    for index in range(len(points)):
        rank, log_rank = points[index, RANK], points[index, LOG_RANK]
        basis, derivative = evaluate_basis(is_stretched, xi_or_shift, rank, log_rank)
        w, f = points[index, WEIGHT], points[index, FREQUENCY]
        m = exp(-rate * basis)
        a, b = -rate * basis * m, -rate * (derivative - log_derivative * basis) * m
        ff, fm, fa, fb = ff + w * f * f, fm + w * f * m, fa + w * f * a, fb + w * f * b
        mm, ma, mb = mm + w * m * m, ma + w * m * a, mb + w * m * b
        aa, ab, bb = aa + w * a * a, ab + w * a * b, bb + w * b * b
    f1 = fm / mm
    return Fit(
        log_decay,
        shape,
        f1,
        max(ff - f1 * fm, 0.0),
        f1 * f1 * (aa - ma * ma / mm),
        f1 * f1 * (ab - ma * mb / mm),
        f1 * f1 * (bb - mb * mb / mm),
        f1 * (fa - f1 * ma),
        f1 * (fb - f1 * mb),
    )


@compile_helper
def _compute_step(
    fit: Fit, trust_radius: float, min_shape: float, max_shape: float
) -> tuple[float, float]:
    """Return the Gauss-Newton step in (log_decay, shape), limited to `trust_radius` in each."""
    coupling = fit.hessian_mixed / fit.hessian_decay
    schur_complement = max(fit.hessian_shape - coupling * fit.hessian_mixed, 1e-300)
    shape_step = (fit.gradient_shape - coupling * fit.gradient_decay) / schur_complement
    # Overshoot a bound by 1e-9, so that the clipped shape equals it despite rounding.
    min_step, max_step = (min_shape - fit.shape) * (1 + 1e-9), (max_shape - fit.shape) * (1 + 1e-9)
    shape_step = min(max(shape_step, min_step), max_step)
    shape_step = min(max(shape_step, -trust_radius), trust_radius)
    decay_step = fit.gradient_decay / fit.hessian_decay - coupling * shape_step
    scale = min(1.0, trust_radius / abs(decay_step))
    return scale * decay_step, scale * shape_step
