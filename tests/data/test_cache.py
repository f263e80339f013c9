"""The cache of converted prior data."""

import os
import time
from unittest import mock

import numpy as np
import pytest
from data_helpers import TWO_ROWS, all_rows, load
from helpers import write_hdf5

from acme_explore import InputError
from acme_explore.data import cache
from acme_explore.data.adapt.derived import derived
from acme_explore.data.formats.objects import name_sources
from acme_explore.utils import given


def test_a_conversion_is_kept_until_its_source_or_its_settings_change(tmp_path, monkeypatch):
    conversions, write_shard = [], cache.write_shard
    monkeypatch.setattr(cache, "write_shard", lambda *a: conversions.append(write_shard(*a)))
    path = write_hdf5(tmp_path / "a.h5", **TWO_ROWS, rewards=[1, 2])
    first, stat = load(path), path.stat()
    assert (load(path), len(conversions)) == (first, 1)
    assert all_rows(load(path, labeled=True)).reward == 1 and np.isnan(all_rows(load(path)).reward)

    write_hdf5(path, **TWO_ROWS | {"observations": [[5.0], [1.0]]}, rewards=[1, 2])
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert (path.stat().st_size, all_rows(load(path)).observation) == (stat.st_size, 5)
    assert all_rows(first).observation == 0  # A run that is still going keeps its own.

    (load(path).shards[0].folder / "steps.float32").write_bytes(b"lost")
    assert (all_rows(load(path)).observation, len(conversions)) == (5, 4)


def test_a_shard_stays_while_it_is_used_and_goes_once_it_is_outdated(tmp_path):
    def converted(value):
        return load(write_hdf5(tmp_path / "a.h5", **TWO_ROWS | {"observations": [[value], [1]]}))

    live = converted(0.1)
    folder = live.shards[0].folder
    os.utime(folder, (0, 0))
    ended = converted(0.2).shards[0].folder
    converted(0.3)
    assert folder.exists() and not ended.exists()
    del live
    converted(0.4)
    assert not folder.exists()


def test_a_killed_runs_mark_keeps_nothing_and_another_hosts_does(tmp_path, monkeypatch):
    monkeypatch.setenv("ACME_EXPLORE_CACHE", str(tmp_path))
    here, there = (load("random", prior_steps=n).shards[0].folder for n in (5, 6))
    here.mkdir(exist_ok=True)
    (here / f"{cache._own_prefix()}killed").touch()
    (there / ".in-use-another-host").touch()
    load("random", prior_steps=7)
    assert there.exists() and not here.exists()


def test_unused_data_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setenv("ACME_EXPLORE_CACHE", str(tmp_path / "cache"))
    for value in range(3):  # As `fit` gives them.
        name, sources = name_sources(TWO_ROWS | {"observations": [[value / 10], [1]]})
        with given.providing(sources):
            load(name)
    assert len(list(tmp_path.glob("cache/priors/*/[!.]*"))) == 1

    def folder_of(name):
        return load(write_hdf5(tmp_path / name, **TWO_ROWS)).shards[0].folder

    folders = list(map(folder_of, "abcd"))
    for days, folder in zip([31, 2, 1, 3], folders, strict=True):
        os.utime(folder, (time.time() - days * 86400,) * 2)
    folder_of("e")
    assert [folder.exists() for folder in folders] == [False, True, True, True]
    size = sum(file.stat().st_size for file in folders[1].iterdir())
    monkeypatch.setattr(cache, "MAX_UNUSED_BYTES", 2.5 * size)
    folder_of("f")
    assert [folder.exists() for folder in folders] == [False, False, True, False]


def test_a_read_only_cache_is_read(tmp_path, monkeypatch):
    path = write_hdf5(tmp_path / "a.h5", **TWO_ROWS)
    prior = load(path)
    # Permissions do not bind root, so the two ways in which the system would refuse are patched.
    monkeypatch.setattr(os, "access", lambda *arguments: False)
    monkeypatch.setattr(cache.filelock, "FileLock", mock.Mock(side_effect=PermissionError))
    assert load(path) == prior
    with pytest.raises(InputError, match="Cannot write to the cache"):
        load(path, prior_seed=1)


def test_a_cache_that_cannot_be_written_gets_a_message(tmp_path, monkeypatch):
    path = write_hdf5(tmp_path / "data.hdf5", **TWO_ROWS)
    prior = load(path)
    monkeypatch.setenv("ACME_EXPLORE_CACHE", str(path))
    with pytest.raises(InputError, match="set ACME_EXPLORE_CACHE to another folder"):
        load(path)
    with pytest.raises(InputError, match="set ACME_EXPLORE_CACHE to another folder"):
        derived(prior, lambda episode: [episode], "copy", lambda *progress: None)
