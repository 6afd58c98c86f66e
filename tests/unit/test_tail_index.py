from collections import Counter
from dataclasses import astuple
from math import inf, nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from tailestim.estimators import tail_methods as oracle

import notegram
from notegram.algorithms.tail_estimators import (
    compute_bootstrap_errors,
    estimate_biweight,
    estimate_hill,
    estimate_moment,
)
from notegram.algorithms.tail_index import TailTest, compute_moment_factor, tail_test
from reference.tail import estimate_gammas


def draw_descending_sample(seed, size=400):
    return np.sort(1 + np.random.default_rng(seed).pareto(1.5, size))[::-1]


@given(st.integers(0, 1000), st.integers(5, 399))
def test_estimators_match_tailestim_at_any_threshold(seed, k):
    values = draw_descending_sample(seed)
    log_values = np.log(values)
    with np.errstate(all="ignore"):
        moment_estimates = oracle.moments_estimator(values, bootstrap=False)[1]
        bandwidths, kernel_estimates = oracle.get_biweight_kernel_estimates(values, 800, 0.6)
    assert estimate_hill(log_values, k) == approx(oracle.get_moments_estimates_1(values)[k - 1])
    assert estimate_moment(log_values, k) == approx(moment_estimates[k - 1])
    assert estimate_biweight(log_values, bandwidths[400 + k]) == approx(kernel_estimates[400 + k])


@pytest.mark.parametrize("seed", range(5))
def test_compute_bootstrap_errors_matches_tailestim_on_equal_resamples(seed):
    values, size, resample_count, start = draw_descending_sample(seed), 250, 3, 15
    hill_errors, moment_errors, kernel_errors = np.zeros(size - 1), np.zeros(size - 1), np.zeros(40)
    shape = resample_count, size
    for indices in np.random.default_rng(seed).integers(400, size=shape, dtype=np.int32):
        resample = values[np.sort(indices)]
        with np.errstate(all="ignore"):
            m1, m2, m3 = oracle.get_moments_estimates_3(resample)
            bandwidths, biweight = oracle.get_biweight_kernel_estimates(resample, 40, 0.6)
            _, triweight = oracle.get_triweight_kernel_estimates(resample, 40, 0.6)
        estimate = m1 + 1 - 1 / (2 * (1 - m1**2 / m2))
        auxiliary = np.sqrt(m2 / 2) + 1 - 2 / (3 * (1 - m1 * m2 / m3))
        hill_errors += (m2 - 2 * m1**2) ** 2
        moment_errors += (estimate - auxiliary) ** 2
        kernel_errors += (biweight - triweight) ** 2
    rng = np.random.default_rng(seed)
    errors = compute_bootstrap_errors(np.log(values), size, size, bandwidths, resample_count, rng)
    assert errors.hill[start + 1 :] == approx(hill_errors[start:], rel=1e-5)
    assert errors.moment[start + 1 :] == approx(moment_errors[start:], rel=1e-5)
    assert errors.kernel[start:] == approx(kernel_errors[start:], rel=1e-5)


@given(st.floats(-3, 3).filter(lambda xi: abs(xi) > 0.01), st.integers(2, 900))
def test_compute_moment_factor_matches_tailestim(xi, k1):
    rho = np.log(k1) / (2 * np.log(k1 / 1000))
    assert compute_moment_factor(xi, rho) == approx(oracle.moments_dbs_prefactor(xi, 1000, k1))


def test_tail_test_matches_tailestim_on_a_zipf_sample():
    frequencies = np.random.default_rng(0).zipf(2.2, 3000)
    assert astuple(tail_test(frequencies)) == approx(estimate_gammas(frequencies), abs=0.1)


@pytest.mark.parametrize(
    ("name", "expected"), [("CAIDA_KONECT", (2.10, 2.11, 2.11)), ("Pareto", (2.50, 2.49, 2.51))]
)
@pytest.mark.parametrize("seed", range(3))
def test_tail_test_reproduces_published_exponents(data, name, expected, seed):
    values, counts = np.loadtxt(data / f"tails/{name}.dat").T
    result = notegram.tail_test(np.repeat(values, counts.astype(int)), seed)
    assert astuple(result) == approx(expected, abs=0.05)
    assert result.power_law == "pass"


def test_tail_test_fails_for_light_tails():
    rng = np.random.default_rng(0)
    assert tail_test(rng.geometric(0.2, 3000)).power_law == "fail"
    assert tail_test(rng.uniform(1, 9, 3000)).gamma_kernel == inf


@pytest.mark.parametrize(
    ("gammas", "expected"),
    [
        ((2, 3, 4.99), "pass"),
        ((2, 5, 3), "fail"),
        ((nan, inf, 3), "fail"),
        ((2, nan, 3), "undetermined"),
    ],
)
def test_power_law_passes_only_when_all_gammas_are_below_5(gammas, expected):
    assert TailTest(*gammas).power_law == expected


@pytest.mark.parametrize("frequencies", [[7], range(1, 10), [4] * 500, [1] * 500 + [2]])
def test_tail_test_is_undetermined_for_small_or_constant_samples(frequencies):
    assert tail_test(frequencies).power_law == "undetermined"


@pytest.mark.filterwarnings("error")
@given(
    st.lists(st.integers(1, 4) | st.integers(1, 10**18), min_size=10, max_size=60)
    | st.lists(st.sampled_from([1e-300, 0.5, 1.5, 2.5, 1e300]), min_size=10, max_size=60)
)
def test_tail_test_returns_no_gamma_below_1_for_extreme_values(frequencies):
    assert not any(gamma < 1 for gamma in astuple(tail_test(frequencies)))


def test_tail_test_depends_on_seed_but_not_on_order_or_container():
    counts = dict(enumerate(np.random.default_rng(1).zipf(2, 500).tolist()))
    result = tail_test(counts.values(), seed=3)
    assert result == tail_test(np.sort(list(counts.values())), seed=3)
    assert result != tail_test(counts.values(), seed=4)


@pytest.mark.parametrize(
    "frequencies", [[], [[1, 2]], [1, 0], [1, -2], [1, nan], [1, inf], ["a"], 5, Counter([1, 1])]
)
def test_tail_test_raises_for_invalid_frequencies(frequencies):
    with pytest.raises((TypeError, ValueError), match="frequencies must be"):
        tail_test(frequencies)
