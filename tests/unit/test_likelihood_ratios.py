from math import isnan, log

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize, special, stats

from notegram.algorithms.likelihood_ratios import compare_likelihoods
from reference import likelihood as reference

SAMPLERS = {
    "zipf": lambda rng, size: rng.zipf(rng.uniform(1.6, 3.5), size),
    "lognormal": lambda rng, size: rng.lognormal(rng.uniform(-1, 4), rng.uniform(0.3, 2), size),
    "weibull": lambda rng, size: rng.uniform(2, 99) * rng.weibull(rng.uniform(0.3, 4), size),
    "uniform": lambda rng, size: rng.uniform(20, 60, size),
}


def round_to_positive(values):
    integers = np.rint(values).astype(np.int64)
    return integers[integers > 0]


def compare_sample(sample, xmin=None):
    return compare_likelihoods(*np.unique(sample, return_counts=True), xmin)


def read_sample(data, name):
    values, counts = np.loadtxt(data / f"tails/{name}.dat").T
    return round_to_positive(np.repeat(values, counts.astype(int)))


@st.composite
def generate_sample(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    return round_to_positive(draw(st.sampled_from(list(SAMPLERS.values())))(rng, 300))


@settings(max_examples=30)
@given(generate_sample(), st.sampled_from([None, 1]))
def test_compare_likelihoods_returns_maxima_and_vuong_statistics(sample, xmin):
    result = compare_sample(sample, xmin)
    tail = sample[sample >= result.mle_xmin]
    power_law_logs = reference.compute_power_law_logs(tail, result.mle_alpha)
    assert result.mle_types == len(tail)
    for alpha in (result.mle_alpha * 0.9999, result.mle_alpha * 1.0001):
        assert reference.compute_power_law_logs(tail, alpha).sum() < power_law_logs.sum()
    for compute_logs, (*parameters, ratio, p_value) in [
        (reference.compute_lognormal_logs, result[3:7]),
        (reference.compute_stretched_logs, result[7:11]),
    ]:
        if isnan(parameters[0]):
            pareto_logs = reference.fit_pareto_logs(tail)
            assert ratio == approx((power_law_logs - pareto_logs).sum(), abs=1e-3)
            continue
        differences = power_law_logs - compute_logs(tail, *parameters)
        assert ratio == approx(differences.sum(), abs=1e-5)
        statistic = differences.sum() / (differences.std() * len(tail) ** 0.5)
        assert p_value == approx(2 * stats.norm.sf(abs(statistic)), rel=1e-3)
        with np.errstate(all="ignore"):
            optimum = optimize.minimize(
                lambda x, compute_logs=compute_logs: -compute_logs(tail, *x).sum(),
                parameters,
                method="Nelder-Mead",
                options={"maxfev": 60},
            )
        assert power_law_logs.sum() + optimum.fun >= ratio - 1e-4


@settings(max_examples=15)
@given(generate_sample())
def test_compare_likelihoods_chooses_xmin_with_the_smallest_ks_distance(sample):
    distances = {}
    for xmin in np.unique(sample)[:-2].tolist():
        if len(tail := sample[sample >= xmin]) >= 10:
            alpha, values = compare_sample(sample, xmin).mle_alpha, np.unique(tail)
            survival = special.zeta(alpha, values) / special.zeta(alpha, xmin)
            distances[xmin] = np.abs(survival - (tail >= values[:, None]).mean(axis=1)).max()
    assert compare_sample(sample).mle_xmin == min(distances, key=distances.get)


def test_compare_likelihoods_recovers_the_generating_alternative():
    rng = np.random.default_rng(0)
    result = compare_sample(round_to_positive(rng.lognormal(2, 1.5, 50_000)), xmin=1)
    assert (result.lognormal_mu, result.lognormal_sigma) == approx((2, 1.5), abs=0.03)
    assert result.mle_favoured == "lognormal"
    result = compare_sample(round_to_positive(20 * rng.weibull(0.6, 50_000)), xmin=1)
    assert (result.stretched_log_lambda, result.stretched_beta) == approx((-log(20), 0.6), abs=0.03)
    assert result.mle_favoured == "stretched_exponential"


def test_compare_likelihoods_rarely_favours_an_alternative_for_a_true_power_law():
    rng = np.random.default_rng(0)
    outcomes = [compare_sample(rng.zipf(2.2, 2000)).mle_favoured for _ in range(200)]
    assert outcomes.count("lognormal") + outcomes.count("stretched_exponential") <= 10


def test_compare_likelihoods_does_not_favour_a_degenerate_alternative():
    rng = np.random.default_rng(0)
    mixture = np.concatenate([0.5 + 0.5 * rng.pareto(shape, 50_000) for shape in (1.0, 1.5)])
    result = compare_sample(round_to_positive(mixture), xmin=1)
    assert result.lognormal_llr < 0
    assert result.lognormal_p < 0.05
    assert isnan(result.lognormal_sigma)
    assert isnan(result.stretched_beta)
    assert result.mle_favoured == "inconclusive"


@pytest.mark.parametrize("sample", [range(1, 10), [1] * 50 + [2] * 20, [4] * 30])
def test_compare_likelihoods_returns_none_for_too_few_types_or_distinct_values(sample):
    assert compare_sample(sample) is None


@pytest.mark.parametrize(
    ("name", "xmin"),
    [("CAIDA_KONECT", None), ("Pareto", None), ("Pareto", 1), ("Libimseti_in_KONECT", 613)],
)
def test_compare_likelihoods_matches_powerlaw_on_published_samples(data, name, xmin):
    """613 is the package's own choice for Libimseti, which takes it 20 s to find."""
    sample = read_sample(data, name)
    fit, ratios = reference.compare_with_powerlaw(sample, xmin)
    result = compare_sample(sample, 1 if xmin == 1 else None)
    assert (result.mle_xmin, result.mle_types) == (fit.xmin, fit.n)
    assert result.mle_alpha == approx(fit.power_law.alpha, abs=1e-4)
    assert (result.lognormal_llr, result.lognormal_p) == approx(ratios["lognormal"], 1e-3, 1e-9)
    # The package's optimizer stops before the maximum if λ is large, so its ratio is a bound.
    assert result.stretched_llr <= ratios["stretched"][0] + 0.01
    tail = sample[sample >= result.mle_xmin]
    logs = reference.compute_stretched_logs(tail, *result[7:9])
    assert result.stretched_llr == approx(
        fit.power_law.loglikelihoods(tail).sum() - logs.sum(), 1e-3
    )
    if xmin == 1:
        assert result.stretched_llr == approx(ratios["stretched"][0], rel=1e-4)
