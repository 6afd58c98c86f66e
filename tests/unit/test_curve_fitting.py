import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from notegram.algorithms.curve_fitting import fit_spectra
from reference.fits import INITIAL_PARAMETERS, fit_law, stretched_exponential, zipf_mandelbrot

STRICT_TOLERANCES = {"ftol": 1e-14, "xtol": 1e-14, "maxfev": 5000}


def fit_spectrum(frequencies, type_counts):
    fits = fit_spectra(frequencies, type_counts, np.array([0, len(type_counts)]))
    return {name: column[0] for name, column in fits.items()}


def fit_frequencies(frequencies):
    return fit_spectrum(*np.unique(np.rint(frequencies).astype(np.int64), return_counts=True))


@pytest.mark.parametrize("type_count", [40, 300, 5000])
@pytest.mark.parametrize(
    ("law", "true_parameters", "names", "prefix"),
    [
        (zipf_mandelbrot, (1.1, 3.0), ("z", "rz"), "zm"),
        (zipf_mandelbrot, (0.5, -0.7), ("z", "rz"), "zm"),
        (stretched_exponential, (0.6, 8.0), ("xi", "r0"), "se"),
    ],
)
def test_fit_spectra_matches_scipy_on_noisy_curves(law, true_parameters, names, prefix, type_count):
    curve = law(np.arange(1, type_count + 1), 1, *true_parameters)
    frequencies = 1 + np.random.default_rng(type_count).poisson(400 * curve / curve[0])
    fit = fit_frequencies(frequencies)
    parameters, errors, rss = fit_law(law, frequencies, true_parameters, **STRICT_TOLERANCES)
    assert [fit[name] for name in names] == approx(parameters[1:], rel=1e-4)
    assert [fit[f"{name}_se"] for name in names] == approx(errors[1:], rel=1e-3)
    assert fit[f"{prefix}_f1"] == approx(law(1, *parameters), rel=1e-5)
    assert fit[f"{prefix}_rss"] == approx(rss, rel=1e-5)
    best_law = min(INITIAL_PARAMETERS, key=lambda law: (fit_law(law, frequencies) or [np.inf])[-1])
    assert fit["better_fit"] == best_law.__name__


@given(st.integers(0, 10**6), st.integers(10, 150), st.floats(0.05, 3), st.floats(1, 12))
def test_fit_spectra_rss_is_at_most_that_of_scipy(seed, type_count, shape, mean_frequency):
    rng = np.random.default_rng(seed)
    frequencies = 1 + rng.poisson(mean_frequency * rng.gamma(shape, 1 / shape, type_count))
    fit = fit_frequencies(frequencies)
    for law, rss in ((zipf_mandelbrot, fit["zm_rss"]), (stretched_exponential, fit["se_rss"])):
        expected = fit_law(law, frequencies)
        if expected and np.isfinite(expected[2]) and expected[0][2] > -1 + 1e-6:
            assert rss <= expected[2] * (1 + 1e-4) + 1e-9


@pytest.mark.parametrize(("z", "rz"), [(0.4, -0.9999), (0.05, 0.0), (6.0, 2.0), (150.0, 4000.0)])
def test_fit_spectra_recovers_extreme_mandelbrot_parameters(z, rz):
    fit = fit_frequencies(1e9 * ((np.arange(1, 31) + rz) / (1 + rz)) ** -z + 0.5)
    assert (fit["z"], 1 + fit["rz"], fit["zm_f1"]) == approx((z, 1 + rz, 1e9), rel=1e-3)
    assert fit["gamma"] == approx(1 + 1 / z, rel=1e-3)


def test_fit_spectra_omits_z_when_decay_is_faster_than_exponential():
    frequencies = np.rint(stretched_exponential(np.arange(1, 41), 1e6, 2, 20))
    fit = fit_frequencies(frequencies)
    assert np.isnan([fit["z"], fit["rz"], fit["gamma"]]).all()
    assert (fit["xi"], fit["r0"]) == approx((2, 20), rel=1e-5)
    assert fit["better_fit"] == "stretched_exponential"
    _, _, exponential_rss = fit_law(lambda r, a, b: a * np.exp(-b * r), frequencies, (0.1,))
    assert fit["zm_rss"] == approx(exponential_rss, rel=1e-4)


def test_fit_spectra_omits_xi_for_pure_power_law():
    fit = fit_frequencies(1e6 / np.arange(1, 200) ** 0.6)
    assert np.isnan([fit["xi"], fit["r0"], fit["se_f1"]]).all()
    assert fit["better_fit"] == "zipf_mandelbrot"


def test_fit_spectra_omits_parameters_when_only_rank_1_differs():
    fit = fit_frequencies([5] + [1] * 30)
    assert np.isnan([fit["z"], fit["rz"], fit["xi"]]).all()
    assert fit["zm_rss"] < fit["se_rss"]


def test_fit_spectra_returns_zero_z_when_frequencies_are_equal():
    fit = fit_frequencies([3] * 10)
    assert (fit["z"], fit["zm_rss"], fit["se_rss"], fit["better_fit"]) == (0, 0, 0, None)
    assert np.isnan([fit["rz"], fit["xi"]]).all()


def test_fit_spectra_returns_no_fit_for_nine_types():
    fit = fit_frequencies(np.arange(1, 10))
    assert fit.pop("better_fit") is None
    assert np.isnan(list(fit.values())).all()


def test_fit_spectra_recovers_parameters_for_fifty_million_types():
    z, rz, a = 0.8, 5.0, 5e7**0.8 / 2
    frequencies = np.arange(1, round(zipf_mandelbrot(1, a, z, rz)) + 1)
    survival_counts = np.floor((a / (frequencies - 0.5)) ** (1 / z) - rz).astype(np.int64)
    type_counts = -np.diff(survival_counts, append=0)
    assert type_counts.sum() == approx(5e7, rel=1e-6)
    fit = fit_spectrum(frequencies[type_counts > 0], type_counts[type_counts > 0])
    assert (fit["z"], fit["rz"]) == approx((z, rz), rel=1e-3)
