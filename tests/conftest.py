import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from notegram.session import Engine

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The directory of real scores and texts."""
    if "NOTEGRAM_DATA" not in os.environ:
        pytest.skip("needs real scores: set NOTEGRAM_DATA (see docs/development.md)")
    return Path(os.environ["NOTEGRAM_DATA"])


@pytest.fixture(scope="session")
def engine():
    """The default engine, which runs the tests' small inputs in process."""
    with Engine() as engine:
        yield engine


@pytest.fixture(scope="session")
def spark_engine():
    """An engine that runs every job on one local Spark session, started on first use."""
    with Engine(master="local[*,3]") as engine:
        yield engine
