"""Every format's reader, on real files and on synthetic ones."""

import io
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from data_helpers import (
    FORMATS,
    PLANS,
    contents,
    corridor_experiment,
    load,
    objects,
    open_source,
    read,
    trajectories,
)
from helpers import shared_file, write_hdf5
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pytest import approx

import acme_explore
from acme_explore.data.formats import flat
from acme_explore.runtime.buffers import PriorReplay
from acme_explore.runtime.nodes.relabeler import PriorChunks

EXPERIMENT = corridor_experiment()
# From the data's README: episodes, rows, rows with no next observation, terminals, reward sum.
REAL_FILES = {
    "d4rl/maze2d-umaze-v1.hdf5": ("d4rl", 10, 28_407, 10, 10, 0),
    "d4rl/maze2d-large-dense-v1-waypoint.hdf5": ("d4rl", 10, 2544, 10, 10, 310.28),
    "d4rl/antmaze-umaze-v0.hdf5": ("d4rl", 2, 1402, 2, 0, 0),
    "d4rl/antmaze-large-play-v0.hdf5": ("d4rl", 2, 1998, 2, 0, 0),
    "d4rl/antmaze-medium-diverse-v0.hdf5": ("d4rl", 1, 67, 1, 1, 3),
    "d4rl/door-human-v1.hdf5": ("d4rl", 2, 600, 2, 0, 750.57),
    "d4rl/pen-human-v0.hdf5": ("d4rl", 2, 200, 2, 0, 377.18),
    "d4rl/relocate-human-v1.hdf5": ("d4rl", 2, 789, 2, 0, 8986.49),
    "d4rl/hopper_medium-v2.hdf5": ("d4rl", 2, 911, 0, 2, 2877.91),
    "minari/D4RL": ("minari", 25, 6729, 0, 0, 20_070.33),
    "dapg/door-v0_demos.pickle": ("dapg", 25, 6729, 25, 0, 19_852.52),
    "rlds/bridge_dataset": ("rlds", 25, 250, 25, 0, 0),
    "her_npz/data_fetch_random_10.npz": ("her", 10, 500, 0, 0, None),
    "her_npz/data_fetch_random_100.npz": ("her", 100, 5008, 0, 0, None),
    "her_npz/data_fetch_random_250.npz": ("her", 250, 12_530, 0, 0, None),
    "surrol_npz/data_NeedleReach-v0_random_100.npz": ("her", 100, 5000, 0, 0, None),
    "surrol_npz/data_NeedlePick-v0_random_100.npz": ("her", 100, 5000, 0, 0, None),
    "surrol_npz/data_PegTransfer-v0_random_100.npz": ("her", 100, 5000, 0, 0, None),
    "surrol_npz/data_ECMReach-v0_random_100.npz": ("her", 100, 5000, 0, 0, None),
    "surrol_npz/data_NeedlePick_random_100_yhlong.npz": ("her", 100, 10_000, 100, 0, None),
    "d3rlpy/pendulum_v1.1.0.h5": ("d3rlpy", 500, 99_500, 500, 0, -90_240.40),
    "d3rlpy/cartpole_v1.1.0.h5": ("d3rlpy", 1582, 99_866, 1582, 1448, 99_866),
    "classic_control/expert_pendulum.npz": ("stable_baselines", 100, 20_000, 100, 0, -14_987.28),
    "classic_control/imitation_cartpole_final.npz": ("imitation", 57, 26_964, 0, 57, 26_964),
}
SUCCESSFUL_STEPS = {"random_10.": 211, "fetch_random_100": 1908, "250": 4836, "yhlong": 2343}


@pytest.mark.runs
@pytest.mark.parametrize("name", REAL_FILES)
def test_a_real_file_has_its_known_counts_and_survives_import(tmp_path, name):
    format, episodes, rows, unobserved, terminals, reward_sum = REAL_FILES[name]
    source = open_source(shared_file(name))
    original = list(source.episodes())
    assert source.format == format
    assert acme_explore.import_data(shared_file(name), out=tmp_path)["splits"]["train"] == {
        "episodes": episodes,
        "transitions": rows - unobserved,
        "rows": rows,
        "terminals": terminals,
        "reward_sum": reward_sum if reward_sum is None else approx(reward_sum, abs=0.01),
    }
    assert contents(read(tmp_path)) == contents(original)
    for count in (count for pattern, count in SUCCESSFUL_STEPS.items() if pattern in name):
        assert sum(e.columns["info/is_success"].sum() for e in original) == count


def test_real_rows_are_the_files_own():
    path = shared_file("d4rl/hopper_medium-v2.hdf5")
    first, second = (episode.columns for episode in read(path))
    with h5py.File(path) as file:
        for ours, theirs in ("action", "actions"), ("reward", "rewards"), ("infos/qpos",) * 2:
            assert (np.concatenate([first[ours][:-1], second[ours][:-1]]) == file[theirs]).all()
        assert (first["observation"][1:] == file["next_observations"][:470]).all()

    minari, dapg = read(shared_file("minari/D4RL")), read(shared_file("dapg/door-v0_demos.pickle"))
    for replayed, recorded in zip(minari, dapg, strict=True):
        clipped = recorded.columns["action"].clip(-1, 1)
        np.testing.assert_allclose(replayed.columns["action"][:-1], clipped, atol=1e-6)


def learners_transitions(prior):
    """Returns the packed transitions that reach the learner, directly or through a relabeler."""
    direct = np.array(PriorReplay(EXPERIMENT, prior).buffer.view.packed)
    chunks, relabeled = PriorChunks(prior, seed=0, max_length=4).after(0), []
    while len(relabeled) < prior.transitions:
        relabeled += list(EXPERIMENT.layout.pack(next(chunks).transitions()))
    np.testing.assert_array_equal(sorted(relabeled, key=lambda packed: packed[0]), direct)
    return direct.tolist()


@pytest.mark.parametrize("key", FORMATS)
@settings(max_examples=15)
@given(outcomes=PLANS, block_bytes=st.sampled_from([1, 100, 10**6]))
def test_the_learner_gets_exactly_the_sources_transitions(key, outcomes, block_bytes):
    format = FORMATS[key]
    rows = [
        (100 * number + t, t == length - 1, t == length - 1 and ended and format.terminals)
        for number, (length, ended) in enumerate(outcomes)
        for t in range(length)
    ]
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(flat, "_BLOCK_BYTES", block_bytes)
        patch.setenv("ACME_EXPLORE_CACHE", folder)  # Each conversion looks at all cached others.
        path = Path(folder, "data")
        format.write(path, trajectories(outcomes))
        assert (open_source(path).format, len(read(path))) == (format.name, len(outcomes))
        unlabeled = learners_transitions(load(path))
        labeled = learners_transitions(load(path, labeled=True)) if format.rewards else None

    complete = [o for o, last, _ in rows if format.final_observations or not last]
    assert [(o, a, n) for o, a, _, _, n in unlabeled] == [(o, o / 1024, o + 1) for o in complete]
    assert np.isnan([packed[2:4] for packed in unlabeled]).all()
    if labeled:
        # A terminal row needs no successor, so with labels it counts even when there is none.
        usable = [(o, ended) for o, _, ended in rows if o in complete or ended]
        assert [packed[:4] for packed in labeled] == [
            [o, o / 1024, o + 0.5, not e] for o, e in usable
        ]
        assert all(n == o + 1 for o, _, _, mask, n in labeled if mask or o in complete)


@settings(max_examples=15)
@given(st.sampled_from(list(FORMATS)), PLANS)
def test_any_format_survives_import(key, outcomes):
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "data"), Path(folder, "out")
        FORMATS[key].write(path, trajectories(outcomes))
        acme_explore.import_data(path, out=out)
        assert contents(read(out)) == contents(read(path))
        assert load(out).fingerprint() == load(path).fingerprint()


def test_each_episode_ends_on_its_own_successor(tmp_path):
    observations = np.array([[1.0], [2], [11], [12]])
    columns = {"observations": observations, "next_observations": observations + 1}
    episodes = read(write_hdf5(tmp_path / "a.h5", **columns))
    assert [e.columns["observation"][:, 0].tolist() for e in episodes] == [[1, 2, 3], [11, 12, 13]]
    assert not any(episode.end_flagged or episode.terminated for episode in episodes)


def test_rounding_between_float_types_is_no_reset(tmp_path):
    states = 1000 + np.arange(6)[:, None] / 7
    columns = {"observations": states[:-1].astype(">f4"), "next_observations": states[1:]}
    assert [e.transitions for e in read(write_hdf5(tmp_path / "a.h5", **columns))] == [5]


def test_an_ant_walks_on_past_its_goal_unless_it_is_reset(tmp_path):
    def lengths(x, quaternion=1):
        observations = np.zeros((6, 29))
        observations[:, 0], observations[:, 3] = x, quaternion
        flags = {"terminals": [0, 1, 1, 1, 0, 0], "timeouts": [0, 0, 0, 0, 0, 1]}
        path = write_hdf5(
            tmp_path / "a.h5", observations=observations, actions=np.zeros((6, 8)), **flags
        )
        return [episode.steps for episode in read(path)]

    assert lengths([8.0, 8.1, 8.2, 8.3, 8.4, 8.5]) == [6]
    assert lengths([8.0, 8.1, 8.2, 8.3, 0.0, 0.1]) == [4, 2]
    assert lengths([8.0, 8.1, 8.2, 8.3, 8.4, 8.5], quaternion=0) == [2, 1, 1, 2]


def test_arrays_of_whole_episodes_and_of_dicts(tmp_path):
    states = np.arange(24.0).reshape(2, 4, 3)
    np.savez(tmp_path / "stacked.npz", observations=states, actions=states[:, :3, :2])
    np.savez(tmp_path / "dict.npz", observations={"a": states[0]}, dones=[0, 1, 0, 1])
    np.savez(tmp_path / "dicts.npz", obs=objects([{"a": s} for s in states[0]]), dones=[0, 1, 0, 1])
    assert [
        e.columns["observation"].tolist() for e in read(tmp_path / "stacked.npz")
    ] == states.tolist()
    assert contents(read(tmp_path / "dict.npz")) == contents(read(tmp_path / "dicts.npz"))
    assert (
        read(tmp_path / "dict.npz")[1].columns["observation/a"].tolist() == states[0, 2:].tolist()
    )


def test_minaris_jpeg_frames_are_decoded(tmp_path):
    def jpeg(level):
        content = io.BytesIO()
        Image.new("RGB", (8, 6), (level,) * 3).save(content, "JPEG")
        return np.frombuffer(content.getvalue(), np.uint8)

    with h5py.File(tmp_path / "main_data.hdf5", "w") as file:
        frames = file.create_dataset("episode_0/observations", (2,), h5py.vlen_dtype(np.uint8))
        frames[0], frames[1], file["episode_0/actions"] = jpeg(0), jpeg(200), [[0.0]]
    (episode,) = read(tmp_path)
    assert episode.columns["observation"].shape == (2, 6, 8, 3)
    assert episode.columns["observation"].mean(axis=(1, 2, 3)) == approx([0, 200], abs=2)


def test_a_users_reader_adds_a_format(tmp_path):
    (tmp_path / "log.csv").write_text("0,1,0\n0,2,0\n1,7,0\n1,8,0\n")
    prior = load(tmp_path / "log.csv", prior_reader="data_helpers:read_csv")
    assert [(packed[0], packed[-1]) for packed in learners_transitions(prior)] == [(1, 2), (7, 8)]
