"""The power-law test of Voitalov, van der Hoorn, van der Hofstad and Krioukov (2019)."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from math import inf, isfinite, isnan, isqrt, log, nan, sqrt

import numpy as np
from numpy.typing import ArrayLike

from notegram.algorithms import tail_estimators
from notegram.algorithms.seeds import derive_seed
from notegram.algorithms.tail_estimators import BootstrapErrors
from notegram.algorithms.zipf_thresholds import MAX_GAMMA
from notegram.array_types import FloatArray

MIN_SAMPLE_SIZE = 10
RESAMPLE_COUNT = 500
RESAMPLE_FRACTION = 0.5  # the paper's t: the smaller resample size divided by the sample size
MAX_BANDWIDTH_COUNT = 200
MAX_ATTEMPTS = 10  # of the double bootstrap, until its thresholds satisfy k2 <= k1


@dataclass(frozen=True)
class TailTest:
    """Three estimates of γ in P(f) ~ f^−γ: infinite for a light tail, NaN if undefined."""

    gamma_hill: float
    gamma_moment: float
    gamma_kernel: float

    @property
    def power_law(self) -> str:
        """The test result: `pass`, `fail` or `undetermined`."""
        gammas = (self.gamma_hill, self.gamma_moment, self.gamma_kernel)
        if any(gamma >= MAX_GAMMA for gamma in gammas):
            return "fail"
        return "undetermined" if any(map(isnan, gammas)) else "pass"


def tail_test(frequencies: ArrayLike, seed: int = 0) -> TailTest:
    """Test whether a sample has a power-law tail.

    Args:
        frequencies: Positive numbers in any order, such as the frequencies of types.
        seed: Seeds the bootstrap, and the noise that is added to integer data.

    >>> test = tail_test(np.random.default_rng(0).zipf(2.5, 10_000))
    >>> test.power_law, abs(test.gamma_hill - 2.5) < 0.2
    ('pass', True)
    """
    values = np.sort(_validate_frequencies(frequencies))
    if len(values) < MIN_SAMPLE_SIZE or values[0] == values[-1]:
        return TailTest(nan, nan, nan)
    bootstrap = _DoubleBootstrap(values, np.random.default_rng(derive_seed(seed)))
    attempts = bootstrap.iterate_attempts()
    first_attempt = next(attempts)
    tail_indices = (
        bootstrap.estimate_hill(*first_attempt),
        bootstrap.estimate_moment(chain([first_attempt], attempts)),
        bootstrap.estimate_kernel(*first_attempt),
    )
    return TailTest(*(inf if xi <= 0 else 1 + 1 / xi for xi in tail_indices))


def _validate_frequencies(frequencies: ArrayLike) -> FloatArray:
    if isinstance(frequencies, Mapping | str):
        raise TypeError("frequencies must be a sequence of numbers, such as a Counter's values()")
    try:
        values = np.asarray(frequencies)  # 0-dimensional for a dict view or a generator
        values = np.asarray(values if values.ndim else list(values.item()), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"frequencies must be a sequence of numbers: {error}") from None
    if values.ndim != 1 or not len(values):
        raise ValueError(f"frequencies must be 1-D and non-empty; got shape {values.shape}")
    if len(invalid := values[~(np.isfinite(values) & (values > 0))]):
        raise ValueError(f"frequencies must be finite and > 0; got {invalid[0]}")
    return values


class _DoubleBootstrap:
    """Finds each estimator's optimal threshold at resample sizes n1 > n2, and extrapolates to n."""

    def __init__(self, values: FloatArray, rng: np.random.Generator) -> None:
        self.rng = rng
        self.tail_fraction = float(np.mean(values > 1))  # bounds the search for a threshold
        if (values == np.rint(values)).all():
            values = np.sort(values + rng.uniform(-0.5, 0.5, len(values)))
        self.log_values = np.log(values[::-1])
        self.n = len(values)
        self.n1 = int(sqrt(self.n * int(RESAMPLE_FRACTION * self.n)))
        self.n2 = self.n1**2 // self.n

    def iterate_attempts(self) -> Iterator[tuple[BootstrapErrors, BootstrapErrors]]:
        """Yield the errors at n1 and n2. The three estimators use the same resamples."""
        for _ in range(MAX_ATTEMPTS):
            yield self._compute_errors(self.n1), self._compute_errors(self.n2)

    def _compute_errors(self, resample_size: int) -> BootstrapErrors:
        grid = self._get_bandwidths(resample_size)
        bandwidths = grid[: np.abs(grid - self.tail_fraction).argmin()]
        threshold_count = round(self.tail_fraction * resample_size)
        return tail_estimators.compute_bootstrap_errors(
            self.log_values, resample_size, threshold_count, bandwidths, RESAMPLE_COUNT, self.rng
        )

    def _get_bandwidths(self, sample_size: int) -> FloatArray:
        return np.geomspace(1 / sample_size, 1, min(MAX_BANDWIDTH_COUNT, self.n2))

    def _clip_threshold(self, k: float) -> int:
        return int(min(max(k, 2), self.n - 1))

    def estimate_hill(self, errors1: BootstrapErrors, errors2: BootstrapErrors) -> float:
        # The optimal k increases with the sample size, so k2 > k1 indicates a spurious minimum.
        for min_k in range(2, len(errors2.hill), max(self.n // 200, 1)):
            k1, k2 = _find_minimum(errors1.hill, min_k), _find_minimum(errors2.hill, min_k)
            if k1 and k2 and k2 <= k1:
                factor = (2 * log(self.n1) / log(k1) - 1) ** (log(k1) / log(self.n1) - 1)
                k = self._clip_threshold(round(k1**2 / k2 * factor))
                return tail_estimators.estimate_hill(self.log_values, k)
        return nan

    def estimate_moment(self, attempts: Iterator[tuple[BootstrapErrors, BootstrapErrors]]) -> float:
        pilot_xi = tail_estimators.estimate_moment(self.log_values, isqrt(self.n))
        for errors1, errors2 in attempts:
            k1, k2 = _find_minimum(errors1.moment, 2), _find_minimum(errors2.moment, 2)
            if not (k1 and k2 and isfinite(pilot_xi)):
                break
            if k2 <= k1:
                factor = compute_moment_factor(pilot_xi, rho=log(k1) / (2 * log(k1 / self.n1)))
                k = self._clip_threshold(k1**2 / k2 * factor)
                return tail_estimators.estimate_moment(self.log_values, k)
        return nan

    def estimate_kernel(self, errors1: BootstrapErrors, errors2: BootstrapErrors) -> float:
        index1, index2 = _find_minimum(errors1.kernel, 1), _find_minimum(errors2.kernel, 1)
        if not (index1 and index2):
            return nan
        h1, h2 = self._get_bandwidths(self.n1)[index1], self._get_bandwidths(self.n2)[index2]
        power = -log(h1) / log(self.n1)
        factor = (143 / 3 * ((1 - power) / (1 + 13 * power)) ** 2) ** power
        grid = self._get_bandwidths(self.n)
        bandwidth = grid[np.abs(grid - h1**2 / h2 * factor).argmin()]
        return tail_estimators.estimate_biweight(self.log_values, bandwidth)


def _find_minimum(errors: FloatArray, start: int) -> int | None:
    """Return the index of the minimum of `errors[start:]`, or None if no value is finite."""
    if not np.isfinite(errors[start:]).any():
        return None
    return start + int(errors[start:].argmin())


def compute_moment_factor(xi: float, rho: float) -> float:
    """Return the ratio of the moment estimator's optimal threshold to the auxiliary statistic's.

    It follows from their asymptotic variances and biases (Draisma, de Haan, Peng and Pereira,
    1999).

    Args:
        xi: A pilot estimate of the tail index.
        rho: The second-order parameter, which is negative.
    """
    d1, d2, d3, d5, d6 = (1 - order * xi for order in (1, 2, 3, 5, 6))
    if xi >= 0:
        variance_ratio = 4.0
        bias_ratio = rho / (2 * (1 - rho))
    else:
        polynomial = float(np.polyval([72, -222, 263, -154, 48, -8, 1], xi))
        variance_ratio = 4 * d2**2 * d5 * d6 * (6 * xi**2 - xi + 1) / polynomial
        bias_ratio = rho * d1 / (2 * d2 * (d3 - rho)) if xi < rho else 1 - sqrt(d1 / d2)
    return (variance_ratio * bias_ratio**2) ** (1 / (1 - 2 * rho))
