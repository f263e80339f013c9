"""Settings for the native libraries: JAX's threads and cache, and Reverb's libpython."""

import contextlib
import ctypes
import os
import sys
import sysconfig
from pathlib import Path

from acme_explore.files import cache_folder

LIBPYTHON = "libpython3.10.so.1.0"


def jax_environment(threads: int | None) -> dict[str, str]:
    """Returns the variables that a process must have before JAX starts."""
    variables = {
        "JAX_COMPILATION_CACHE_DIR": str(cache_folder() / "compiled"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0.1",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # Labeler nodes share the learner's accelerator.
    }
    if threads == 1:  # Small networks run a sixth faster without handing work between threads.
        variables["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
        variables["JAX_CPU_ENABLE_ASYNC_DISPATCH"] = "0"
    if threads:
        variables["NPROC"] = str(threads)  # XLA sizes its CPU thread pools by it.
    return {name: os.environ.get(name, value) for name, value in variables.items()}


def start_jax_here(threads: int | None) -> None:
    """Applies the same settings to this process. Threads stay as they are if JAX is running."""
    import jax

    variables = jax_environment(threads)
    jax.config.update("jax_compilation_cache_dir", variables["JAX_COMPILATION_CACHE_DIR"])
    jax.config.update(
        "jax_persistent_cache_min_compile_time_secs",
        float(variables["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"]),
    )
    if variables.get("JAX_CPU_ENABLE_ASYNC_DISPATCH") == "0":
        jax.config.update("jax_cpu_enable_async_dispatch", False)
    added = variables.keys() - os.environ.keys()
    os.environ.update(variables)
    try:
        jax.devices()
    finally:
        for name in added:
            del os.environ[name]


def find_libpython() -> Path | None:
    """Returns this interpreter's shared library, which Reverb links against but cannot find."""
    folders = (sysconfig.get_config_var("LIBDIR") or "", Path(sys.base_prefix, "lib"))
    paths = (Path(folder, LIBPYTHON) for folder in folders)
    return next((path for path in paths if path.exists()), None)


def load_libpython() -> None:
    """Lets this process import Launchpad and Reverb, also if Python is linked statically."""
    with contextlib.suppress(OSError):  # Importing them then fails, and `doctor` says why.
        ctypes.CDLL(str(find_libpython() or LIBPYTHON))
