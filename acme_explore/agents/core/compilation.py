"""The options with which a trainer's loop is compiled, and the upkeep of JAX's cache on disk."""

import contextlib
import functools
import os
from pathlib import Path
from typing import Any

import jax

_CPU_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}  # Where the CPU has it.
# An update is thousands of small kernels. These options run the independent ones at once. Loops and
# conditionals stay outside the CUDA graph, where two concurrent conditionals in a loop can hang.
_GRAPH_OPTIONS: dict[str, Any] = {
    "xla_gpu_command_buffer_scheduling_mode": "CONCURRENT",
    "xla_gpu_graph_min_graph_size": 1,
}
_FIRST_GRAPH_JAX = 0, 11  # Earlier releases lack an option, or have not been tried.
_CHECKED = ".checked"  # In the cache. Its time is that of the newest entry that has been checked.


def compile_now(jitted: Any, *example: Any, on_one_device: bool = True) -> Any:
    """Compiles ahead of time, so that other shapes raise an error and never recompile silently.

    The options for CUDA graphs have not been tried on a program that spans several devices.
    """
    options = _CPU_OPTIONS | (graph_options() if on_one_device else {})
    return jitted.lower(*example).compile(options)


def graph_options() -> dict[str, Any]:
    """Returns the options for CUDA graphs, or none if they do not apply or the user has set any."""
    flags = os.environ.get("XLA_FLAGS", "")
    has_own = "command_buffer" in flags or "xla_gpu_graph" in flags
    if has_own or not _runs_on_cuda() or jax.__version_info__ < _FIRST_GRAPH_JAX:
        return {}
    try:
        jax.jit(lambda: 0).lower().compile(_GRAPH_OPTIONS)
    except jax.errors.JaxRuntimeError:  # XLA may drop an option in any release.
        return {}
    return _GRAPH_OPTIONS


def _runs_on_cuda() -> bool:
    return "cuda" in jax.local_devices()[0].client.platform_version.lower()


@functools.cache
def remove_damaged_programs(cache: str | None) -> None:
    """Removes the entries of JAX's cache that a full disk or a kill has cut short.

    JAX never replaces one, so it would compile that program again in every run. Only the entries
    that have changed since the last check are read.
    """
    # Private, but only JAX knows which compression it has chosen.
    from jax._src.compilation_cache import decompress_executable

    if not cache or not os.access(cache, os.W_OK):
        return
    stamp = Path(cache, _CHECKED)
    with contextlib.suppress(OSError):  # Another process may be doing the same.
        since = stamp.stat().st_mtime_ns if stamp.exists() else 0
        changed_at = {entry: entry.stat().st_ctime_ns for entry in Path(cache).glob("*-cache")}
        for entry in (entry for entry, time in changed_at.items() if time >= since):
            try:
                is_whole = bool(decompress_executable(entry.read_bytes()))
            except Exception:  # Each library has an error of its own.
                is_whole = False
            if not is_whole:
                entry.unlink(missing_ok=True)
        newest = max(changed_at.values(), default=0)
        stamp.touch()
        os.utime(stamp, ns=(newest, newest))
