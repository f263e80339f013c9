"""Fixtures that all tests share, and caches that keep them apart from the user's own."""

import os

import pytest
from helpers import CORRIDOR
from hosts import Network
from hypothesis import settings

import acme_explore
from acme_explore.runtime.system import native

native.load_libpython()  # Some test files import Reverb before any module of the package does.

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["ACME_EXPLORE_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["TFDS_DATA_DIR"] = str(tmp_path_factory.mktemp("tfds"))
    # Most of a short run is compiling, and this halves it.
    flags = native.jax_environment(threads=1)["XLA_FLAGS"]
    os.environ["XLA_FLAGS"] = f"{flags} --xla_backend_optimization_level=1"
    native.start_jax_here(threads=1)


@pytest.fixture
def train(tmp_path):
    """Trains on the corridor in this process, and returns the run folder."""

    def run(name="run", *, resume=False, **overrides):
        acme_explore.train(CORRIDOR, overrides, out=tmp_path / name, launch="single", resume=resume)
        return tmp_path / name

    return run


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    """A run that tests may read but not change."""
    out = tmp_path_factory.mktemp("finished") / "run"
    acme_explore.train(CORRIDOR, out=out, launch="single")
    return out


@pytest.fixture
def network(tmp_path):
    with Network(tmp_path) as network:
        yield network
