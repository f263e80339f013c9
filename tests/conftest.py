"""Fixtures that all tests share, and caches that keep them apart from the user's own."""

import os
import re
import tempfile

import pytest
from helpers import CORRIDOR
from hosts import Network
from hypothesis import settings

import acme_explore
from acme_explore.runtime.system import native
from acme_explore.utils.installation import HAS_LAUNCHPAD

native.load_libpython()  # Some test files import Reverb before any module of the package does.

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# The core leaves out these files, and any test that is marked `launchpad`.
LAUNCHPAD_ONLY = [
    "runtime/launchers/launchpad/*",
    "data/test_rlds.py",
    "api/test_acme_agent.py",
    "agents/explore/test_custom.py",  # The manual's page of examples imports Acme.
    *(f"end_to_end/test_{name}.py" for name in ("faults", "hosts", "launchpad", "slurm")),
]
collect_ignore_glob = [] if HAS_LAUNCHPAD else LAUNCHPAD_ONLY


def pytest_runtest_setup(item):
    if item.get_closest_marker("launchpad") and not HAS_LAUNCHPAD:
        pytest.skip("needs Launchpad")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Skips a test that asks for what the newest Pythons cannot install, and is refused."""
    try:
        return (yield)
    except acme_explore.InputError as refusal:
        if not HAS_LAUNCHPAD and re.search("needs (Launchpad|the extra 'ogbench')", str(refusal)):
            pytest.skip(str(refusal))
        raise


def pytest_collection(session):
    """Starts JAX before a test module can. XLA reads its flags once, and they change rounding."""
    for name in "ACME_EXPLORE_CACHE", "ACME_EXPLORE_SECRETS", "TFDS_DATA_DIR":
        folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        session.config.add_cleanup(folder.cleanup)
        os.environ[name] = folder.name
    # Most of a short run is compiling, and this halves it.
    flags = native.jax_environment(threads=1)["XLA_FLAGS"]
    os.environ["XLA_FLAGS"] = f"{flags} --xla_backend_optimization_level=1"
    native.start_jax_here(threads=1)


@pytest.fixture(scope="session", autouse=True)
def own_temporary_folder(tmp_path_factory):
    """Robots' locks lie there, and each worker has robots of its own."""
    tmp_path_factory.getbasetemp()  # The tests' folders stay where pytest keeps them.
    temporary = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    with temporary as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMPDIR", folder)
        patch.setattr(tempfile, "tempdir", folder)
        yield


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
