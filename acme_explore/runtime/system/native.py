"""Sets up the native libraries: JAX's device, threads and cache, gRPC and libpython."""

import contextlib
import ctypes
import os
import sys
import sysconfig
from pathlib import Path

from acme_explore.errors import InputError
from acme_explore.utils.files import cache_folder
from acme_explore.utils.installation import HAS_LAUNCHPAD

LIBPYTHON = "libpython3.10.so.1.0"
# The first platform is the default. `jax.pure_callback` needs the CPU beside an accelerator.
_PLATFORMS = {"cpu": "cpu", "gpu": "cuda,cpu", "tpu": "tpu,cpu"}


def jax_environment(threads: int | None, device: str = "auto") -> dict[str, str]:
    """Returns the variables that a process must have before JAX starts."""
    variables = {
        "JAX_COMPILATION_CACHE_DIR": str(cache_folder() / "compiled"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # Labeler nodes may share the learner's GPU.
    }
    # JAX's share of a GPU, 75% by default, is a ceiling even without preallocation. It has two
    # names, and JAX refuses to start if both are set.
    preallocates = os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE", "0") not in (
        "false",
        "False",
        "0",
    )
    if not preallocates and "XLA_CLIENT_MEM_FRACTION" not in os.environ:
        variables["XLA_PYTHON_CLIENT_MEM_FRACTION"] = "0.95"
    if threads == 1:  # Small networks run a sixth faster without handing work between threads.
        variables["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
        variables["JAX_CPU_ENABLE_ASYNC_DISPATCH"] = "0"
    if threads:
        variables["NPROC"] = str(threads)  # XLA sizes its CPU thread pools by it.
    variables = {name: os.environ.get(name, value) for name, value in variables.items()}
    return variables | ({} if device == "auto" else {"JAX_PLATFORMS": _PLATFORMS[device]})


def start_jax_here(threads: int | None, device: str = "auto") -> None:
    """Starts JAX in this process with the settings of `jax_environment`.

    If JAX is already running, its threads and device stay as they are. Raises `InputError` if it
    then lacks the accelerator that `device` names.
    """
    import jax

    variables = jax_environment(threads)
    jax.config.update("jax_compilation_cache_dir", variables["JAX_COMPILATION_CACHE_DIR"])
    jax.config.update(
        "jax_persistent_cache_min_compile_time_secs",
        float(variables["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"]),
    )
    if variables.get("JAX_CPU_ENABLE_ASYNC_DISPATCH") == "0":
        jax.config.update("jax_cpu_enable_async_dispatch", False)
    if device != "auto":
        jax.config.update("jax_platforms", _PLATFORMS[device])
    added = variables.keys() - os.environ.keys()
    os.environ.update(variables)
    try:
        jax.devices()
    finally:
        for name in added:
            del os.environ[name]
    if device in ("gpu", "tpu") and not count_devices(device):
        raise InputError(
            f"device={device}, but JAX runs on the {jax.default_backend()} in this process. "
            "`acme-explore doctor` lists its devices. If it started before this call, start Python "
            "again."
        )


def count_devices(kind: str) -> int:
    """Returns how many of this host's default devices are of this kind. It starts JAX.

    JAX skips CUDA without an error on a host that has no GPU, so asking for one proves nothing.
    """
    import jax

    return sum(kind in ("auto", device.platform) for device in jax.local_devices())


def bypass_http_proxy(host: str) -> None:
    """Makes gRPC connect to `host` directly, in this process and in the nodes that it starts.

    gRPC otherwise obeys `http_proxy`, which clusters set for downloads.
    """
    listed = os.environ.get("no_grpc_proxy", os.environ.get("no_proxy", ""))  # noqa: SIM112
    names = dict.fromkeys(filter(None, [*listed.split(","), host]))
    os.environ["no_grpc_proxy"] = ",".join(names)  # noqa: SIM112


def find_libpython() -> Path | None:
    """Returns this interpreter's shared library, which Reverb links against but cannot find."""
    if not HAS_LAUNCHPAD:
        return None
    folders = (sysconfig.get_config_var("LIBDIR") or "", Path(sys.base_prefix, "lib"))
    paths = (Path(folder, LIBPYTHON) for folder in folders)
    return next((path for path in paths if path.exists()), None)


def load_libpython() -> None:
    """Lets this process import Launchpad and Reverb, even if Python is linked statically."""
    if HAS_LAUNCHPAD:
        with contextlib.suppress(OSError):  # Importing them then fails, and `doctor` says why.
            ctypes.CDLL(str(find_libpython() or LIBPYTHON))
