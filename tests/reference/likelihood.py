"""Likelihood ratios from the package powerlaw, and the three distributions from SciPy."""

import warnings

import numpy as np
import powerlaw
from scipy import optimize, special, stats

ALTERNATIVES = {"lognormal": "lognormal", "stretched": "stretched_exponential"}


def compare_with_powerlaw(sample, xmin=None):
    """Return the fit, and (log-likelihood ratio, p-value) for each of `ALTERNATIVES`.

    The package's defaults, which approximate α and limit it to 3, are replaced by the exact fit.
    """
    options = {"estimate_discrete": False, "parameter_ranges": {"alpha": [1, 20]}, "verbose": 0}
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        fit = powerlaw.Fit(sample, discrete=True, xmin=xmin, **options)
        ratios = {
            prefix: fit.distribution_compare("power_law", name, nested=False)
            for prefix, name in ALTERNATIVES.items()
        }
    return fit, ratios


def compute_power_law_logs(tail, alpha):
    return -alpha * np.log(tail) - np.log(special.zeta(alpha, tail.min()))


def compute_lognormal_logs(tail, mu, sigma):
    return _discretize_distribution(lambda x: stats.norm.logsf((np.log(x) - mu) / sigma), tail)


def compute_stretched_logs(tail, log_lambda, beta):
    return _discretize_distribution(lambda x: -np.exp(beta * (log_lambda + np.log(x))), tail)


def fit_pareto_logs(tail):
    """Return the log-probabilities under the common limit of both alternatives."""

    def compute_logs(exponent):
        return _discretize_distribution(lambda x: -exponent * np.log(x), tail)

    optimum = optimize.minimize_scalar(lambda a: -compute_logs(a).sum(), bounds=(0.01, 200))
    return compute_logs(optimum.x)


def _discretize_distribution(log_survival, tail):
    lower, upper = log_survival(tail - 0.5), log_survival(tail + 0.5)
    return lower + np.log(-np.expm1(upper - lower)) - log_survival(tail.min() - 0.5)
