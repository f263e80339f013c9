"""The compiler's options, and the upkeep of the cache of compiled programs."""

import os

import numpy as np
import pytest
from jax._src.compilation_cache import compress_executable

from acme_explore.agents import compilation

PROGRAM = compress_executable(np.random.default_rng(0).bytes(5000))
remove_damaged_programs = compilation.remove_damaged_programs.__wrapped__  # As in a new process.


@pytest.mark.parametrize(
    "left", [b"", PROGRAM[:1], PROGRAM[:4096], PROGRAM[:-1], bytes(99)], ids=len
)
def test_only_a_program_that_was_cut_short_is_removed(tmp_path, left):
    whole, cut = tmp_path / "jit_init-0-cache", tmp_path / "jit_loop-1-cache"
    for entry in whole, cut:
        entry.write_bytes(PROGRAM)
    remove_damaged_programs(str(tmp_path))
    cut.write_bytes(left)
    os.utime(cut, (0, 0))  # As a copy that keeps times would leave it.
    remove_damaged_programs(str(tmp_path))
    assert list(tmp_path.glob("jit_*")) == [whole]


def test_a_cache_that_is_missing_or_read_only_is_left_alone(tmp_path, monkeypatch):
    for cache in None, str(tmp_path / "missing"):
        remove_damaged_programs(cache)
    (entry := tmp_path / "jit_loop-1-cache").touch()
    monkeypatch.setattr(os, "access", lambda *_: False)  # Permissions would not stop root.
    remove_damaged_programs(str(tmp_path))
    assert list(tmp_path.iterdir()) == [entry]
