"""`doctor`: checks the installation, and names the fix for what is wrong."""

import ctypes
import importlib.metadata
import platform
import subprocess
import sys
import tempfile
from typing import NamedTuple

from packaging.requirements import Requirement

from acme_explore.files import cache_folder
from acme_explore.runtime.system import native
from acme_explore.runtime.system.processes import node_environment

_REINSTALL = "Reinstall into a new environment: `make install`, or `pip install .` in a clone."
_PROBE_SECONDS = 120

# Each probe runs in a new interpreter with a node's environment, since a broken library may crash.
_PROBES = {
    "JAX": """
import haiku, jax, optax
assert jax.jit(lambda x: x + 1)(1) == 2
print("runs on", ", ".join(device.device_kind for device in jax.devices()))
""",
    "Reverb and Launchpad": """
import acme, launchpad, reverb
server = reverb.Server([reverb.Table.queue("check", 1)])
assert "check" in server.localhost_client().server_info(timeout=20)
server.stop()
print("a server starts and answers")
""",
    "TFDS": """
import acme_explore.data.rlds.reading
print("imports")
""",
    "Environments": """
import gym, gymnasium, gymnasium_robotics
env = gymnasium.make("PointMaze_UMaze-v3")
env.reset(seed=0)
env.step(env.action_space.sample())
print("a MuJoCo maze steps")
""",
}


class Check(NamedTuple):
    """One finding. `fix` is None if all is well."""

    name: str
    found: str
    fix: str | None = None


def doctor() -> list[Check]:
    """Checks the platform, versions and libraries. All is well if no check has a `fix`."""
    checks = [_check_platform(), *_check_versions(), _check_libpython(), _check_cache()]
    return checks + [_probe(name, code) for name, code in _PROBES.items()]


def _check_platform() -> Check:
    found = f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
    actual = sys.version_info[:2], sys.platform, platform.machine()
    supported = actual == ((3, 10), "linux", "x86_64")
    fix = "Use Python 3.10 on x86-64 Linux: Launchpad has no build for newer or other platforms."
    return Check("Platform", found, None if supported else fix)


def _check_versions() -> list[Check]:
    requirements = map(Requirement, importlib.metadata.requires("acme-explore") or [])
    required = [requirement for requirement in requirements if not requirement.marker]
    problems = []
    for requirement in required:
        fix = f"Run `pip install '{requirement}'`."
        try:
            version = importlib.metadata.version(requirement.name)
        except importlib.metadata.PackageNotFoundError:
            problems.append(Check(requirement.name, "not installed", fix))
            continue
        if not requirement.specifier.contains(version, prereleases=True):
            found = f"version {version}, but {requirement.specifier} is needed"
            problems.append(Check(requirement.name, found, fix))
    return problems or [Check("Versions", f"all {len(required)} requirements are met")]


def _check_libpython() -> Check:
    library = str(native.find_libpython() or native.LIBPYTHON)
    try:
        ctypes.CDLL(library)
    except OSError as error:
        fix = (
            "Reverb needs it. Run `apt install libpython3.10`, use a Python built with "
            "--enable-shared, or add the library's folder to LD_LIBRARY_PATH."
        )
        return Check("libpython", str(error), fix)
    return Check("libpython", library)


def _check_cache() -> Check:
    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        fix = "Set ACME_EXPLORE_CACHE to a folder that you can write to."
        return Check("Cache", f"{folder}: {error.strerror}", fix)
    return Check("Cache", str(folder))


def _probe(name: str, code: str) -> Check:
    with tempfile.TemporaryDirectory() as scratch:
        try:
            result = subprocess.run(
                [sys.executable, "-c", code],
                env=node_environment("auto", threads=None, scratch=scratch),
                capture_output=True,
                text=True,
                timeout=_PROBE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return Check(name, f"no answer within {_PROBE_SECONDS} s", _REINSTALL)
    if result.returncode:
        lines = result.stderr.strip().splitlines() or [f"exit code {result.returncode}"]
        return Check(name, lines[-1], _REINSTALL)
    return Check(name, result.stdout.strip().splitlines()[-1])
