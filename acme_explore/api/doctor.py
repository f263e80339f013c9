"""`doctor`: checks the installation, and names the fix for what is wrong."""

import ctypes
import importlib.metadata
import platform
import subprocess
import sys
import tempfile
from typing import NamedTuple

from packaging.requirements import Requirement

from acme_explore.runtime.system import native
from acme_explore.runtime.system.processes import node_environment
from acme_explore.utils.files import cache_folder
from acme_explore.utils.installation import EXTRAS, HAS_LAUNCHPAD, has_extra, install_command

_REINSTALL = "Reinstall into a new environment: `make install`, or `pip install .` in a clone."
_PROBE_SECONDS = 120

# Each probe runs in a new interpreter with a node's environment, since a broken library may crash.
_PROBES = {
    "JAX": """
import haiku, jax, optax
assert jax.jit(lambda x: x + 1)(1) == 2
print("runs on", ", ".join(device.device_kind for device in jax.devices()))
""",
    "RLDS": """
import acme_explore.data.rlds.reading
print("imports")
""",
}
_LAUNCHPAD_PROBES = {
    "Reverb and Launchpad": """
import acme, launchpad, reverb
from acme_explore.runtime.launchers.launchpad.server import temporary_server
with temporary_server([reverb.Table.queue("check", 1)]) as address:
    assert "check" in reverb.Client(address).server_info(timeout=20)
print("a server starts and answers, and opens no port")
""",
    "TFDS": """
import acme_explore.data.rlds.builders
print("imports")
""",
}
_SIMULATOR_PROBES = {
    "Environments": """
import gymnasium, gymnasium_robotics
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
    checks = [_check_platform(), *_check_versions(), _check_cache()]
    checks += [*([_check_libpython()] if HAS_LAUNCHPAD else []), _list_extras()]
    probes = _PROBES | (_LAUNCHPAD_PROBES if HAS_LAUNCHPAD else {})
    probes |= _SIMULATOR_PROBES if has_extra("simulators") else {}
    return checks + [_probe(name, code) for name, code in probes.items()]


def _check_platform() -> Check:
    found = f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
    tier = "with Launchpad" if HAS_LAUNCHPAD else "the core, which trains under --launch single"
    return Check("Platform", f"{found}; {tier}")


def _list_extras() -> Check:
    missing = [extra for extra in EXTRAS if not has_extra(extra)]
    found = f"not installed: {', '.join(missing)}. Add one as in {install_command(*missing[:1])}."
    return Check("Extras", found if missing else "all are installed")


def _check_versions() -> list[Check]:
    requirements = map(Requirement, importlib.metadata.requires("acme-explore") or [])
    required = [r for r in requirements if not r.marker or r.marker.evaluate({"extra": ""})]
    problems = {}
    for requirement in required:
        name = requirement.name
        fix = f"Run `pip install '{name}{requirement.specifier}'`."
        try:
            version = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            problems[name] = Check(name, "not installed", fix)
            continue
        if not requirement.specifier.contains(version, prereleases=True):
            found = f"version {version}, but {requirement.specifier} is needed"
            problems[name] = Check(name, found, fix)
    count = len({requirement.name for requirement in required})
    return list(problems.values()) or [Check("Versions", f"all {count} requirements are met")]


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
