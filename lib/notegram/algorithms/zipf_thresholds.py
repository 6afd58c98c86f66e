"""Thresholds that the Zipf kernels share with the report, which does not import numba."""

MIN_TYPE_COUNT = 10
"""No law is fitted to fewer types."""
MAX_GAMMA = 5
"""Voitalov's test fails if any estimate of γ is at least this."""
SIGNIFICANCE_LEVEL = 0.05
"""Vuong's test favours a distribution if its p-value is below this."""
