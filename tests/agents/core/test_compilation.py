"""The compiler's options, and the upkeep of the cache of compiled programs."""

import os

import jax
import numpy as np
import pytest
from jax._src.compilation_cache import compress_executable

from acme_explore.agents.core import compilation

GRAPH = {"xla_gpu_graph_min_graph_size": 1}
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


@pytest.fixture
def on_cuda(monkeypatch):
    """Pretends to a GPU and a new JAX, with an option that every JAX accepts on a CPU."""
    monkeypatch.setattr(compilation, "_runs_on_cuda", lambda: True)
    monkeypatch.setattr(compilation, "_FIRST_GRAPH_JAX", (0, 1))
    monkeypatch.setattr(compilation, "_GRAPH_OPTIONS", GRAPH)


def test_a_cpu_gets_no_options_for_graphs(monkeypatch):
    monkeypatch.setattr(compilation, "_FIRST_GRAPH_JAX", (0, 1))
    monkeypatch.setattr(compilation, "_GRAPH_OPTIONS", GRAPH)
    assert (compilation.graph_options() == {}) == (jax.default_backend() != "gpu")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--xla_dump_to=code", GRAPH),
        ("--xla_gpu_enable_command_buffer=", {}),
        ("--xla_dump_to=code --xla_gpu_graph_min_graph_size=9", {}),
    ],
)
def test_the_users_own_flags_for_graphs_replace_all_of_ours(on_cuda, monkeypatch, flags, expected):
    monkeypatch.setenv("XLA_FLAGS", flags)
    assert compilation.graph_options() == expected


@pytest.mark.parametrize(
    ("name", "value"), [("_FIRST_GRAPH_JAX", (99, 0)), ("_GRAPH_OPTIONS", {"xla_gpu_dropped": 1})]
)
def test_a_jax_that_is_too_old_or_lacks_an_option_gets_none(on_cuda, monkeypatch, name, value):
    monkeypatch.setattr(compilation, name, value)
    assert compilation.graph_options() == {}


@pytest.mark.skipif(jax.__version_info__ < compilation._FIRST_GRAPH_JAX, reason="an older JAX")
def test_the_newest_jax_still_has_the_options(monkeypatch):
    monkeypatch.setattr(compilation, "_runs_on_cuda", lambda: True)
    assert compilation.graph_options()
