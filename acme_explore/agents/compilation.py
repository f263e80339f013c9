"""The options with which a trainer's loop is compiled, and the upkeep of JAX's cache on disk."""

import contextlib
import functools
import os
from pathlib import Path
from typing import Any

_CPU_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}  # Where the CPU has it.
_CHECKED = ".checked"  # In the cache. Its time is that of the newest entry that has been checked.


def compile_now(jitted: Any, *example: Any) -> Any:
    """Compiles ahead of time, so that other shapes raise an error and never recompile silently."""
    return jitted.lower(*example).compile(_CPU_OPTIONS)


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
