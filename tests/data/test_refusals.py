"""Bad data is refused with its file, field and cause, and no pickle's code is run."""

import collections
import datetime
import io
import os
import pickle
import re
import shutil
import zipfile

import h5py
import numpy as np
import pytest
from data_helpers import FORMATS, TWO_ROWS, contents, load, objects, read, save_npy, trajectories
from helpers import write_hdf5

import acme_explore
from acme_explore import InputError
from acme_explore.data import limits
from acme_explore.data.formats import flat
from acme_explore.data.formats.safe_pickle import load_pickle

EPISODE = {"observations": np.zeros((2, 1)), "actions": np.zeros((2, 1))}


def refused(source, message, **settings):
    with pytest.raises(InputError, match=message) as refusal:
        load(source, **settings)
    assert str(source) in str(refusal.value) and "\n" not in str(refusal.value)


@pytest.mark.parametrize("write", [write_hdf5, np.savez])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"observations": np.zeros((2, 3))}, r"`observations` of shape \(3,\).*needs \(1,\)"),
        ({"observations": np.zeros((2, 0))}, "is empty"),
        ({"observations": [[0.0], [np.nan]]}, "`observation` of episode 0 is NaN .* at step 1"),
        ({"observations": [[0.0], [1e300]]}, "NaN or infinite"),
        ({"observations": np.array([b"a", b"b"])}, "`observations` must be an array of numbers"),
        ({"observations": 1.0}, "`observations` must be an array"),
        ({"observations": None}, "has no `observations`, only actions, timeouts"),
        ({"obs": np.zeros((2, 1))}, "both `obs` and `observations`"),
        ({"next_observations": np.zeros((2, 2))}, "row of `next_observations` has shape"),
        ({"actions": np.zeros((3, 1))}, r"`actions` has shape \(3, 1\)"),
        ({"actions": [0, 1]}, "are discrete"),
        ({"actions": None}, "has no `actions`"),
        ({"rewards": np.zeros((2, 2))}, "one number per step"),
        ({"timeouts": None}, "where episodes end"),
        ({"timeouts": [0, np.nan]}, "`timeouts` holds NaN"),
        ({"timeouts": [1, 1]}, "no transitions"),
        ({"is_terminal": [0, 1]}, "Store `terminals`"),
    ],
)
def test_flat_arrays_that_do_not_fit(tmp_path, write, change, message):
    write(tmp_path / "bad.npz", **{k: v for k, v in (TWO_ROWS | change).items() if v is not None})
    refused(tmp_path / "bad.npz", message)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([], "is empty"),
        (7, "holds a int"),
        ([[1, 2]], "episode 0 is not a dict"),
        ([{"actions": [[0.0]]}], "has no `observations`"),
        ([EPISODE, EPISODE | {"actions": np.zeros((5, 1))}], "episode 1: `observations` has shape"),
        ([EPISODE, EPISODE | {"actions": np.zeros((2, 3))}], r"episode 1: `actions` is .*\(3,\)"),
        ([EPISODE | {"terminals": [0, 1]}, EPISODE], "episode 1: `terminals` is missing"),
        ([EPISODE | {"observations": [[1], [1, 2]]}], "one shape in every step"),
        ([EPISODE | {"observations": [{"a": [1]}, {"a": [1, 2]}]}], "`observations/a`"),
        ([EPISODE | {"observations": np.zeros(2, "f4, f4")}], "not numbers"),
    ],
)
def test_episode_lists_that_do_not_fit(tmp_path, content, message):
    (tmp_path / "bad").write_bytes(pickle.dumps(content))
    refused(tmp_path / "bad", message)


@pytest.mark.parametrize("key", FORMATS)
def test_a_file_cut_anywhere_is_refused(tmp_path, key):
    FORMATS[key].write(tmp_path / "data", trajectories([(5, True), (3, False)]))
    path = next(tmp_path.glob("data/data/*"), tmp_path / "data")
    whole = path.read_bytes()
    for size in 0, 3, 9, 100, len(whole) // 2, len(whole) - 1:
        path.write_bytes(whole[:size])
        refused(path, "is empty|truncated|no known format")


@pytest.mark.parametrize("key", ["npz", "imitation", "her", "dapg", "awac"])
def test_a_changed_byte_never_gives_a_traceback(tmp_path, key):
    path, rng, refusals = tmp_path / "data", np.random.default_rng(0), 0
    FORMATS[key].write(path, trajectories([(3, True), (2, False)]))
    whole = path.read_bytes()
    for place, value in rng.integers((len(whole), 256), size=(150, 2)):
        path.write_bytes(whole[:place] + bytes([value]) + whole[place + 1 :])
        try:
            read(path)
        except InputError:
            refusals += 1
    assert refusals > 30


def test_other_things_than_data(tmp_path):
    files = {
        b"observation action\n": "no known format",
        b"version https://git-lfs.github.com/spec/v1\n": "git lfs pull",
        b"PK\x05\x06" + bytes(18): "no NumPy arrays",
    }
    for content, message in files.items():
        (tmp_path / "file.hdf5").write_bytes(content)
        refused(tmp_path / "file.hdf5", message)
    np.save(tmp_path / "array.npy", np.zeros(3))
    os.mkfifo(tmp_path / "pipe")
    empty = write_hdf5(tmp_path / "empty.h5", **dict.fromkeys(TWO_ROWS, np.zeros(0)))
    for source, message in [
        (tmp_path / "array.npy", "a single array"),
        (tmp_path / "pipe", "a pipe"),
        (tmp_path, "holds no dataset"),
        ("missing.hdf5", "does not exist"),
        ("a.h5,b.h5", r"prior=\[a,b\]"),
        ("waypionts", "Did you mean 'waypoints'"),
        ("waypoints", "needs a point maze"),
        ("d4rl_antmaze_v2/umaze", "prior_download=true"),
        (empty, r"is empty: `observations` has shape \(0,\)"),
    ]:
        refused(source, message)
    for name in "ab":
        FORMATS["minari"].write(tmp_path / name, trajectories([(2, False)]))
    refused(tmp_path, "several datasets")
    whole = write_hdf5(tmp_path / "whole.h5", **TWO_ROWS)
    refused(whole, "has no rewards", labeled=True)
    refused(whole, "has no splits", prior_split="val")
    refused(whole, "prior_actions=false", prior_actions=False)


def test_declared_sizes_are_refused_unread(tmp_path, monkeypatch):
    for rows, message in (10**13, "over the limit of 500.0 GB"), (10**9, "never written"):
        with h5py.File(tmp_path / "vast.h5", "w") as file:
            for name in TWO_ROWS:
                file.create_dataset(name, (rows, 1), "f", chunks=(1, 1))
        refused(tmp_path / "vast.h5", f"`actions` of shape.*{message}")

    for rows, message in (10**13, "over the limit"), (10**6, "is truncated"):
        with (
            zipfile.ZipFile(tmp_path / "vast.npz", "w") as archive,
            archive.open("obs.npy", "w") as f,
        ):
            header = {"descr": "<f4", "fortran_order": False, "shape": (rows, 3)}
            np.lib.format.write_array_header_1_0(f, header)
        refused(tmp_path / "vast.npz", f"`obs`.*{message}")

    monkeypatch.setattr(limits, "MAX_EPISODE_BYTES", 1000)
    monkeypatch.setattr(flat, "_BLOCK_BYTES", 100)
    for key in "d4rl", "minari":
        FORMATS[key].write(tmp_path / key, trajectories([(2, True), (99, False)]))
        with pytest.raises(InputError, match="for one episode"):
            read(tmp_path / key)


def test_small_pickles_that_unfold_without_bound(tmp_path):
    wide, branching, looped = [0.0], {}, {}
    for _ in range(6):
        wide = [wide] * 1000
    for _ in range(6):
        branching = dict.fromkeys(range(100), branching)
    looped["again"] = looped
    for value, message in (wide, "over the limit"), (branching, "1,000 fields"), (looped, "nested"):
        (tmp_path / "bad").write_bytes(pickle.dumps([EPISODE | {"observations": value}]))
        refused(tmp_path / "bad", message)


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def test_a_pickles_code_is_refused_by_name_and_never_run(tmp_path):
    episode = EPISODE | {"infos": [Calls(os.mkdir, str(tmp_path / "ran"))] * 2}
    (tmp_path / "a.pickle").write_bytes(pickle.dumps([episode]))
    save_npy(tmp_path / "a.npy", [episode])
    np.savez(tmp_path / "flat.npz", **TWO_ROWS, infos=objects(episode["infos"]))
    np.savez(
        tmp_path / "her.npz",
        obs=np.zeros((1, 3, 1)),
        acs=np.zeros((1, 2, 1)),
        info=objects([episode["infos"]]),
    )
    for path in list(tmp_path.iterdir()):
        refused(path, "names 'posix.mkdir', which is refused")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (datetime.date(2020, 1, 1), "'datetime.date'"),
        (Calls(np.load, "file"), "'numpy.load'"),
        (Calls(np.ndarray, (1,), "O", bytes(8)), "calls numpy.ndarray directly"),
    ],
)
def test_the_allow_list_is_short(value, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_pickle(io.BytesIO(pickle.dumps(value)), "file")


@pytest.mark.parametrize("protocol", range(6))
def test_every_pickle_protocol_reads_alike(tmp_path, protocol):
    states = np.asfortranarray(np.arange(6, dtype=">f8").reshape(3, 2))
    episode = collections.OrderedDict(observations=states, actions=[np.float32(1), np.float32(2)])
    episode.update(task="reach", infos=[{"empty": np.zeros(0), "name": np.str_("é")}] * 2)
    (tmp_path / "a").write_bytes(pickle.dumps([episode], protocol))
    (found,) = read(tmp_path / "a")
    assert {path: column.tolist() for path, column in found.columns.items()} == {
        "observation": states.tolist(),
        "action": [1, 2, 0],
        "infos/name": ["é".encode(), "é".encode(), b""],
    }
    assert found.metadata["task"] == b"reach"
    acme_explore.import_data(tmp_path / "a", out=tmp_path / "out")
    assert contents(read(tmp_path / "out")) == contents([found])


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("*tfrecord*", lambda content: content[:-20], "truncated"),
        ("*tfrecord*", lambda content: b"", "truncated"),
        ("*tfrecord*", None, "missing"),
        ("features.json", None, "features.json"),
        ("dataset_info.json", lambda content: content[:50], "dataset_info.json"),
        ("metadata.json", lambda c: c.replace(b'version": 1', b'version": 2'), "format version 2"),
    ],
)
def test_a_damaged_rlds_folder(tmp_path, name, damage, message):
    acme_explore.import_data(write_hdf5(tmp_path / "a.h5", **TWO_ROWS), out=tmp_path / "whole")
    folder = shutil.copytree(tmp_path / "whole", tmp_path / "copy")
    load(folder)
    (path,) = folder.glob(name)
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    refused(folder, message)
