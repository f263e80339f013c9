"""`doctor`, on this installation and on a broken one."""

import importlib.metadata

import pytest
from helpers import run_command

import acme_explore
from acme_explore.api import doctor
from acme_explore.runtime.system import native
from acme_explore.utils.installation import HAS_LAUNCHPAD


@pytest.mark.runs
def test_doctor_passes_this_installation():
    result = run_command("doctor")
    assert result.returncode == 0, result.stdout
    assert ("a server starts and answers" if HAS_LAUNCHPAD else "the core") in result.stdout


@pytest.mark.launchpad
def test_doctor_names_each_fix(monkeypatch):
    version = importlib.metadata.version
    monkeypatch.setattr(
        importlib.metadata,
        "version",
        lambda name: "2.15.0" if name == "tensorflow" else version(name),
    )
    monkeypatch.setattr(native, "LIBPYTHON", "libmissing.so")
    monkeypatch.setattr(doctor, "_PROBES", {"JAX": "import no_such_library"})
    monkeypatch.setattr(doctor, "_LAUNCHPAD_PROBES", {})
    monkeypatch.setattr(doctor, "_SIMULATOR_PROBES", {})
    problems = {check.name: check for check in acme_explore.doctor() if check.fix}
    assert problems.keys() == {"tensorflow", "libpython", "JAX"}
    assert "pip install 'tensorflow==2.8.4'" in problems["tensorflow"].fix
    assert "apt install libpython3.10" in problems["libpython"].fix
    assert "no_such_library" in problems["JAX"].found
