"""Both laws in the paper's form, fitted to every rank by SciPy."""

import warnings

import numpy as np
from scipy.optimize import curve_fit

from notegram.algorithms.curve_fitting import INITIAL_R0, INITIAL_RZ, INITIAL_XI, INITIAL_Z


def zipf_mandelbrot(rank, a, z, rz):
    return a * (rank + rz) ** -z


def stretched_exponential(rank, a, xi, r0):
    return a * np.exp(-((rank / r0) ** xi))


INITIAL_PARAMETERS = {
    zipf_mandelbrot: (INITIAL_Z, INITIAL_RZ),
    stretched_exponential: (INITIAL_XI, INITIAL_R0),
}


def fit_law(law, frequencies, initial_parameters=None, **options):
    """Return the parameters, their standard errors and the RSS; None if SciPy does not converge."""
    descending = np.sort(frequencies)[::-1].astype(float)
    ranks = np.arange(1.0, len(descending) + 1)
    initial_parameters = initial_parameters or INITIAL_PARAMETERS[law]
    curve = law(ranks, 1, *initial_parameters)
    initial = curve @ descending / (curve @ curve), *initial_parameters
    with warnings.catch_warnings(action="ignore"):
        try:
            parameters, covariance = curve_fit(law, ranks, descending, initial, **options)
        except RuntimeError:
            return None
        rss = np.sum((law(ranks, *parameters) - descending) ** 2)
        return parameters, np.sqrt(np.diag(covariance)), rss
