"""The cache of converted prior data."""

import os

import numpy as np
import pytest
from data_helpers import TWO_ROWS, all_rows, load
from helpers import write_hdf5

from acme_explore import InputError
from acme_explore.data import shard_cache
from acme_explore.data.derived import derived


def test_a_conversion_is_kept_until_its_source_or_its_settings_change(tmp_path, monkeypatch):
    conversions, write_shard = [], shard_cache.write_shard
    monkeypatch.setattr(shard_cache, "write_shard", lambda *a: conversions.append(write_shard(*a)))
    path = write_hdf5(tmp_path / "a.h5", **TWO_ROWS, rewards=[1, 2])
    first, stat = load(path), path.stat()
    assert (load(path), len(conversions)) == (first, 1)
    assert all_rows(load(path, labeled=True)).reward == 1 and np.isnan(all_rows(load(path)).reward)

    write_hdf5(path, **TWO_ROWS | {"observations": [[5.0], [1.0]]}, rewards=[1, 2])
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert (path.stat().st_size, all_rows(load(path)).observation) == (stat.st_size, 5)
    assert all_rows(first).observation == 0  # A run that is still going keeps its own.

    (load(path).shards[0].folder / "steps.float32").write_bytes(b"lost")
    os.utime(first.shards[0].folder, (0, 0))
    assert (all_rows(load(path)).observation, len(conversions)) == (5, 4)
    assert not first.shards[0].folder.exists()


def test_a_cache_that_cannot_be_written_gets_a_message(tmp_path, monkeypatch):
    path = write_hdf5(tmp_path / "data.hdf5", **TWO_ROWS)
    prior = load(path)
    monkeypatch.setenv("ACME_EXPLORE_CACHE", str(path))
    with pytest.raises(InputError, match="set ACME_EXPLORE_CACHE to another folder"):
        load(path)
    with pytest.raises(InputError, match="set ACME_EXPLORE_CACHE to another folder"):
        derived(prior, lambda episode: [episode], "copy", lambda *progress: None)
