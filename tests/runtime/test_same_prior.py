"""Which prior data a run may resume with."""

import os
import re
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import write_hdf5

from acme_explore import InputError
from acme_explore.config import sources
from acme_explore.data.cache import CONVERSION_VERSION
from acme_explore.runtime.same_prior import is_same_prior
from acme_explore.runtime.storage.run_folder import RunFolder


def prior_of(fingerprint):
    shards = [SimpleNamespace(fingerprint=each) for each in fingerprint.split("+")]
    return SimpleNamespace(shards=shards)


@pytest.mark.parametrize(
    ("fingerprint", "names", "numpy", "expected"),
    [
        ("a+b+c", ["random", "/moved"], np.__version__, True),
        ("x+b+c", ["random", "/data"], np.__version__, False),
        ("x+b+c", ["random", "/data"], "1.0", True),
        ("x+b+c", ["waypoints", "/data"], "1.0", False),
        ("a+x+c", ["random", "/data"], "1.0", False),
        ("a+b+x", ["random", "/data"], "1.0", False),
        ("a+b", ["random", "/data"], "1.0", False),
        (None, [], "1.0", False),
    ],
)
def test_only_a_generated_set_may_differ_and_only_with_other_libraries(
    tmp_path, fingerprint, names, numpy, expected
):
    # The third source is an earlier run's experience.
    origin = {"prior_fingerprint": "a+b+c", "prior_conversion": CONVERSION_VERSION}
    stored = {"prior": ["random", "/data"], "versions": {"numpy": numpy}, "origin": origin}
    prior = fingerprint and prior_of(fingerprint)
    assert is_same_prior(prior, names, stored, RunFolder(tmp_path)) == expected


def test_after_another_conversion_a_folder_is_judged_by_its_files_times(tmp_path):
    folder, data = RunFolder(tmp_path), tmp_path / "logs"
    (data / "chunks").mkdir(parents=True)
    for path in data / "chunks/0", data / "chunks/1", data / "chunks", data, folder.config:
        path.touch()
        os.utime(path, (1000, 1000))
    stored = {"prior": str(data), "origin": {"prior_fingerprint": "old"}}
    assert is_same_prior(prior_of("new"), [str(data)], stored, folder)
    assert not is_same_prior(prior_of("new"), [str(data / "chunks")], stored, folder)
    (data / "chunks/1").unlink()
    assert not is_same_prior(prior_of("new"), [str(data)], stored, folder)


@pytest.mark.runs
def test_an_earlier_releases_run_resumes_with_data_that_is_now_refused(train, tmp_path, capfd):
    columns = {"observations": np.zeros((300, 1)), "timeouts": np.arange(300) % 10 == 9}
    path = write_hdf5(tmp_path / "a.h5", **columns, actions=np.zeros((300, 1)))
    settings = {"prior": str(path), "eval_episodes": 0}
    folder = RunFolder(train(**settings, max_steps=20))
    write_hdf5(path, **columns, actions=np.full((300, 1), 5.0))
    stored = folder.read_config()
    del stored["origin"]["prior_conversion"]
    folder.config.write_text(sources.to_yaml(stored))

    os.utime(path, (folder.config.stat().st_mtime + 9,) * 2)
    with pytest.raises(InputError, match=r"not the data.*set prior_fingerprint to"):
        train(**settings, max_steps=30, resume=True)
    os.utime(path, (1000, 1000))
    for steps, is_first in (30, True), (40, False):
        capfd.readouterr()
        train(**settings, max_steps=steps, resume=True)
        said = capfd.readouterr().err
        assert re.search("A new run would be refused.*prior_action_range", said)
        assert ("goes on with the new reading" in said) == is_first
    assert folder.read_summary()["env_steps"] == 40
    write_hdf5(path, **columns, actions=np.zeros((300, 1)))
    os.utime(path, (1000, 1000))
    with pytest.raises(InputError, match="not the data"):
        train(**settings, max_steps=50, resume=True)
