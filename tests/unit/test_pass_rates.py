import pyarrow as pa
import pytest
from scipy import stats

from notegram.stages.pass_rates import compute_pass_interval, compute_pass_rates


def get_scipy_interval(successes, trials):
    return pytest.approx(tuple(stats.binomtest(successes, trials).proportion_ci(method="wilson")))


def make_measures(sample_keys, outcome, group=""):
    row = {"group": group, "kind": "score", "model": "real", "power_law": outcome}
    row |= {"better_fit": "zipf_mandelbrot", "mle_favoured": "lognormal"}
    units = ("notes", "ngca")
    return pa.Table.from_pylist(
        [row | {"unit": unit, "sample_key": key} for key in sample_keys for unit in units]
    )


@pytest.mark.parametrize(("passed", "tested"), [(0, 43), (30, 43), (5, 5)])
def test_compute_pass_interval_matches_scipy_without_duplicates(passed, tested):
    assert compute_pass_interval(passed, tested, tested) == get_scipy_interval(passed, tested)


def test_compute_pass_rates_interval_is_unchanged_by_copies_in_other_chunks():
    chunks = [make_measures(range(6), "pass"), make_measures(range(6, 10), "fail")] * 5
    table, effective_sizes = compute_pass_rates(chunks)
    assert effective_sizes == {"score": 10}
    for row in table.to_pylist():
        assert (row["tested"], row["pass_rate"], row["lognormal_favoured"]) == (50, 0.6, 50)
        assert (row["pass_low"], row["pass_high"]) == get_scipy_interval(6, 10)


def test_compute_pass_rates_counts_a_block_that_spans_groups_once_in_the_total():
    chunks = [make_measures([1, 1, 1, 2], "pass", "a"), make_measures([1], "pass", "b")]
    table, effective_sizes = compute_pass_rates(chunks)
    sizes = {row["group"]: row["effective_tested"] for row in table.to_pylist()}
    assert sizes == {"a": 4**2 / (3**2 + 1), "b": 1}
    assert effective_sizes == {"score": 5**2 / (4**2 + 1)}
