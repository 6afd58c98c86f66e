"""Voitalov's test using the package tailestim, configured as in the authors' script."""

import numpy as np
from tailestim import HillEstimator, KernelTypeEstimator, MomentsEstimator


def estimate_gammas(frequencies, seed=0):
    """Return the Hill, moment and kernel estimates. tailestim may raise, exit or not terminate."""
    values = np.asarray(frequencies, float)
    options = {"eps_stop": np.mean(values > 1), "base_seed": seed}
    if (values == np.rint(values)).all():
        values = values + np.random.default_rng(seed).uniform(-0.5, 0.5, len(values))
    estimators = [
        HillEstimator(**options),
        MomentsEstimator(**options),
        KernelTypeEstimator(hsteps=min(200, len(values) // 2 - 2), **options),
    ]
    with np.errstate(all="ignore"):
        for estimator in estimators:
            estimator.fit(values)
    tail_indices = [estimator.get_result().xi_star_ for estimator in estimators]
    return [1 + 1 / xi if xi > 0 else np.inf for xi in tail_indices]
