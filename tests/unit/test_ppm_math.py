import numpy as np

from notegram.algorithms.ppm_math import compute_exponentials, compute_logs


def test_compute_logs_agrees_with_the_c_library():
    rng = np.random.default_rng(0)
    values = np.hstack([10 ** rng.uniform(-300, 300, 2000), rng.random(2000), 1, 1 - 1e-16, 0.5])
    compute_logs(values, logs := np.empty_like(values))
    np.testing.assert_allclose(logs, np.log(values), rtol=1e-15)


def test_compute_exponentials_agrees_with_the_c_library():
    rng = np.random.default_rng(0)
    values = np.vstack([rng.uniform(-700, 700, 2000), -rng.random(2000), np.zeros(2000)])
    np.testing.assert_allclose(compute_exponentials(values), np.exp(values), rtol=2e-13)
