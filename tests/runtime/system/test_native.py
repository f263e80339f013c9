"""How JAX is started, and how its devices are counted."""

import os

import pytest
from helpers import SUPPORT, run_python, write_hdf5

from acme_explore import InputError
from acme_explore.runtime.system import checks, native

FLAGS_AT_IMPORT = os.environ.get("XLA_FLAGS", "")
without_accelerators = pytest.mark.skipif(
    "native.count_devices('cpu') == 0", reason="needs a host without accelerators"
)


def test_xla_has_its_flags_before_a_test_module_can_start_it():
    """Or a run would round differently in the whole suite than alone."""
    assert "--xla_backend_optimization_level=1" in FLAGS_AT_IMPORT


@pytest.mark.parametrize(
    ("device", "platforms"), [("gpu", "cuda,cpu"), ("tpu", "tpu,cpu"), ("cpu", "cpu")]
)
def test_callbacks_have_a_cpu_beside_the_accelerator(device, platforms):
    assert native.jax_environment(None, device)["JAX_PLATFORMS"] == platforms


@pytest.mark.parametrize(
    ("own", "share"),
    [
        ({}, "0.95"),
        ({"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}, "0.95"),
        ({"XLA_PYTHON_CLIENT_MEM_FRACTION": "0.3"}, "0.3"),
        ({"XLA_CLIENT_MEM_FRACTION": "0.3"}, None),  # JAX refuses both names together.
        ({"XLA_PYTHON_CLIENT_PREALLOCATE": "true"}, None),  # It would reserve that share.
    ],
)
def test_a_run_may_fill_the_gpu_unless_the_user_says_otherwise(monkeypatch, own, share):
    monkeypatch.setattr(os, "environ", own)
    assert native.jax_environment(None).get("XLA_PYTHON_CLIENT_MEM_FRACTION") == share


@without_accelerators
def test_a_missing_gpu_is_never_replaced_by_the_cpu():
    code = "from acme_explore.runtime.system import native; native.start_jax_here(1, 'gpu')"
    assert "InputError: device=gpu, but JAX runs on the cpu" in run_python("-c", code).stderr


def test_a_probe_that_crashes_gives_its_error(monkeypatch):
    monkeypatch.setattr(checks, "_COUNT_DEVICES", "raise RuntimeError('cuDNN is too old')")
    with pytest.raises(InputError, match="JAX says: RuntimeError: cuDNN is too old"):
        checks.probe_devices("device", "gpu")


@pytest.mark.parametrize(
    ("listed", "expected"),
    [("", ["0", "1"]), ("3, GPU-8f", ["3", "GPU-8f"]), ("3,1,-1,0", ["3", "1"])],
)
def test_gpus_keep_the_names_that_the_user_gave_them(tmp_path, monkeypatch, listed, expected):
    (tmp_path / "jax_plugins").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(checks, "_COUNT_DEVICES", "print(2)")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if listed:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    assert checks.visible_gpus() == expected


def test_the_core_loads_no_libpython(monkeypatch):
    monkeypatch.setattr(native, "HAS_LAUNCHPAD", False)
    monkeypatch.setattr(native.ctypes, "CDLL", lambda name: pytest.fail(f"{name} was loaded"))
    native.load_libpython()
    assert native.find_libpython() is None


@pytest.mark.runs
def test_relabeling_reserves_no_gpu_memory(finished_run, tmp_path):
    zeros, seen = [[0.0]] * 3, tmp_path / "seen"
    source = write_hdf5(tmp_path / "a.h5", observations=zeros, actions=zeros, timeouts=[0, 0, 1])
    code = f"""
import os
from jax.extend import backend
import acme_explore

def note():
    print(os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE"), file=open({str(seen)!r}, "w"))

backend.register_backend_factory("observer", note, priority=-1, fail_quietly=True)
acme_explore.relabel_data({str(finished_run)!r}, {str(source)!r}, out={str(tmp_path / "out")!r})"""
    hidden = "JAX_PLATFORMS", "XLA_PYTHON_CLIENT_PREALLOCATE"
    variables = {name: value for name, value in os.environ.items() if name not in hidden}
    result = run_python("-c", code, cwd=SUPPORT, env=variables)
    assert result.returncode == 0, result.stderr
    assert seen.read_text() == "false\n"
