"""robomimic, Isaac Lab, ManiSkill, Zarr and SERL, and the real sample of every robot's format."""

import json
import os
import pickle
import shutil

import numpy as np
import pytest
import zarr
from data_helpers import all_rows, contents, load, open_source, read
from helpers import shared_file, write_hdf5
from pytest import approx

import acme_explore
from acme_explore import InputError
from acme_explore.data import limits

PUSH_T = "zarr/pusht_first_3_with_images.zarr"
# From the data's README: episodes, rows, rows with no next observation, reward sum.
REAL_FILES = {
    "lerobot_v2": ("lerobot", 3, 1215, 3, None),
    "robomimic/lift_low_dim.hdf5": ("robomimic", 2, 117, 0, 10),
    "maniskill/trajectory.h5": ("maniskill", 2, 100, 0, 2.18),
    "maniskill/trajectory.json": ("maniskill", 2, 100, 0, 2.18),
    "zarr/pusht_cchi_v7_replay.zarr": ("zarr", 151, 24_644, 151, None),
    PUSH_T: ("zarr", 3, 513, 3, None),
    "csv/cartpole_data.csv": ("csv", 100, 2427, 0, 2427),
}


def refused(source, message, **settings):
    with pytest.raises(InputError, match=message):
        read(source, **settings)


def assert_inspects_and_imports(path, out):
    episodes = read(path)
    assert acme_explore.inspect_data(path)["episodes"] == len(episodes)
    acme_explore.import_data(path, out=out)
    assert contents(read(out)) == contents(episodes)


def column(episodes, path):
    return [episode.columns[path].squeeze().tolist() for episode in episodes]


@pytest.mark.parametrize("name", REAL_FILES)
def test_a_real_file_has_its_known_counts_and_survives_import(tmp_path, name):
    format, episodes, rows, unobserved, reward_sum = REAL_FILES[name]
    path = shared_file(name)
    assert open_source(path).format == format
    assert acme_explore.import_data(path, out=tmp_path)["splits"]["train"] == {
        "episodes": episodes,
        "transitions": rows - unobserved,
        "rows": rows,
        "terminals": 0,
        "reward_sum": reward_sum and approx(reward_sum, abs=0.01),
    }
    assert contents(read(tmp_path)) == contents(read(path))


def test_a_simulators_state_is_no_observation():
    demo = read(shared_file("robomimic/lift_low_dim.hdf5"))[0].columns
    assert sum(c.shape[1] for p, c in demo.items() if p.startswith("observation/")) == 55
    assert demo["infos/dones"].sum() == 5 and demo["discount"][:-1].all()
    trajectory = read(shared_file("maniskill/trajectory.h5"))[0]
    assert trajectory.columns["observation"].shape == (51, 42)
    assert trajectory.metadata["control_mode"] == b"pd_joint_delta_pos"


def test_a_robomimic_mask_is_a_split():
    path = shared_file("robomimic/lift_low_dim.hdf5")
    valid = open_source(path, prior_split="valid")
    assert [episode.rows for episode in valid.episodes()] == [59]
    assert valid.damage[0].startswith("`mask/valid` names 19 demos that the file lacks.")
    assert [episode.rows for episode in read(path, prior_split="train")] == [58]
    refused(path, "none of the 40 demos", prior_split="20_percent")
    refused(path, "no mask 'test'.* all, 20_percent", prior_split="test")


def test_isaac_labs_demos_are_read_in_the_order_of_their_numbers(tmp_path):
    import h5py

    with h5py.File(tmp_path / "demos", "w") as file:
        for number in 10, 2, 7:
            demo, values = file.create_group(f"data/demo_{number}"), number + np.c_[0.0:3]
            demo["initial_state/articulation/robot/joint_position"] = values[:1]
            demo.attrs["success"] = number == 10
            if number != 7:  # A reset with no step.
                demo["actions"], demo["obs/actions"] = values, values - 1
                demo["obs/policy/joints"] = demo["states/articulation/robot/pose"] = 2 * values
    source = open_source(tmp_path / "demos")
    episodes = list(source.episodes())
    assert (source.format, source.warnings) == ("isaac_lab", ())
    assert column(episodes, "action") == [[2, 3, 4], [10, 11, 12]]
    assert column(episodes, "observation/actions") == [[1, 2, 3], [9, 10, 11]]
    assert [episode.metadata["success"] for episode in episodes] == [False, True]
    assert_inspects_and_imports(tmp_path / "demos", tmp_path / "out")


@pytest.mark.parametrize(
    ("attributes", "actions", "rate_hz"),
    [
        ({"env_args": {"env_kwargs": {"control_freq": 20}}, "bddl_file_name": "a"}, [1, 2], 20),
        ({"env_args": {"sim_args": {"dt": 0.01, "decimation": 2}}}, [0, 1, 2], 50),
        ({"env_args": []}, [0, 1, 2], None),
    ],
    ids=["LIBERO's observations follow their actions", "Isaac Lab", "another writer"],
)
def test_what_the_attributes_of_robomimics_layout_say(tmp_path, attributes, actions, rate_hz):
    import h5py

    names = "actions", "obs/joint_states", "robot_states"
    path = write_hdf5(tmp_path / "a.h5", **{f"data/demo_0/{name}": np.c_[0.0:3] for name in names})
    with h5py.File(path, "a") as file:
        file["data"].attrs.update({key: json.dumps(value) for key, value in attributes.items()})
    source = open_source(path)
    (episode,) = source.episodes()
    assert episode.columns["action"][: episode.rows, 0].tolist() == actions
    assert (episode.transitions, source.rate_hz) == (2, rate_hz)


def test_robocasas_rewards_are_a_row_late(tmp_path):
    import h5py

    demo = {"actions": np.c_[0.0:3], "obs/joints": np.c_[0.0:3], "rewards": [0.0, 0, 1]}
    path = write_hdf5(tmp_path / "a.h5", **{f"data/demo_0/{name}": a for name, a in demo.items()})
    with h5py.File(path, "a") as file:
        file["data/demo_0"].attrs["ep_meta"] = json.dumps({"layout_id": 3})
    rows = all_rows(load(path, labeled=True))
    assert (rows.observation.ravel().tolist(), rows.reward.tolist()) == ([0, 1], [0, 1])


def test_a_maniskill_group_is_an_episode_whatever_its_flags(tmp_path):
    arrays = {"obs/agent/qpos": np.c_[0.0:4], "actions": np.zeros((3, 1)), "truncated": [0, 0, 0]}
    columns = {f"traj_{n}/{name}": array for n in (2, 10) for name, array in arrays.items()}
    flags = {"traj_2/terminated": [0, 1, 0], "traj_10/terminated": [0, 1, 1]}
    episodes = read(write_hdf5(tmp_path / "a.h5", **columns, **flags))
    found = [(e.transitions, e.terminated, e.end_flagged) for e in episodes]
    assert found == [(3, False, True), (3, True, True)]

    modes = [{"control_mode": mode} for mode in ("pd_joint_pos", "pd_ee_delta_pose")]
    (tmp_path / "a.json").write_text(json.dumps({"env_info": {"env_id": "a"}, "episodes": modes}))
    refused(tmp_path / "a.h5", "mixes the control modes")


@pytest.mark.parametrize(
    ("group", "state", "fix"),
    [("data/demo_0", "states", "dataset_states_to_obs"), ("traj_0", "env_states", "--traj-path")],
)
def test_a_recording_of_states_alone_names_the_tool_that_adds_observations(
    tmp_path, group, state, fix
):
    columns = {f"{group}/{name}": np.zeros((2, 1)) for name in ("actions", state)}
    refused(write_hdf5(tmp_path / "a.h5", **columns), fix)


@pytest.mark.parametrize("kind", ["link", "virtual", "raw"])
def test_an_hdf5_array_in_another_file_must_be_in_the_datasets_folder(tmp_path, kind):
    import h5py

    def dataset_with_rows_in(other):
        values = np.c_[1.0:3]
        values.tofile(other) if kind == "raw" else write_hdf5(other, rows=values)
        path = write_hdf5(tmp_path / "set/a.h5", timeouts=[0, 1])
        with h5py.File(path, "a") as file:
            if kind == "link":
                file["obs"] = h5py.ExternalLink(os.path.relpath(other, path.parent), "rows")
            elif kind == "raw":
                file.create_dataset("obs", (2, 1), float, external=str(other))
            else:
                layout = h5py.VirtualLayout((2, 1), float)
                layout[:] = h5py.VirtualSource(str(other), "rows", (2, 1))
                file.create_virtual_dataset("obs", layout)
        return path

    (tmp_path / "set").mkdir()
    assert column(read(dataset_with_rows_in(tmp_path / "set/b")), "observation") == [[1, 2]]
    refused(dataset_with_rows_in(tmp_path / "b"), "is outside")


def test_cameras_count_towards_the_limit_only_when_they_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_EPISODE_BYTES", 1000)
    columns = {"actions": np.zeros((3, 1))}
    for name, state in ("obs", np.c_[0.0:3]), ("next_obs", np.c_[1.0:4]):
        columns |= {f"{name}/x": state, f"{name}/image": np.ones((3, 20, 20, 3), np.uint8)}
    path = write_hdf5(tmp_path / "a.h5", **{f"data/demo_0/{n}": c for n, c in columns.items()})
    assert load(path).transitions == 3
    assert acme_explore.inspect_data(path)["shapes"]["observation/image"] == "uint8 (20, 20, 3)"
    refused(path, "Leave cameras out with prior_observation_keys")


def write_zarr(path, ends=(2, 5), **arrays):
    arrays = {"state": np.c_[1.0:6], "action": np.c_[1.0:6] / 8} | arrays
    group = zarr.open_group(str(path), mode="w")
    for name, values in ({"meta/episode_ends": np.array(ends)} | arrays).items():
        name = name if "/" in name else f"data/{name}"
        chunks = (2, *values.shape[1:])
        group.zeros(name=name, shape=values.shape, dtype=values.dtype, chunks=chunks)[...] = values
    return path


def test_a_zarr_store_reads_alike_as_a_folder_or_in_a_zip_file(tmp_path):
    store = write_zarr(tmp_path / "logs/a.zarr", reward=np.arange(1.0, 6), timestamp=np.ones(5))
    episodes = read(store)
    assert (
        column(episodes, "observation/state") == column(episodes, "reward") == [[1, 2], [3, 4, 5]]
    )
    assert "infos/timestamp" in episodes[0].columns
    for root in store, store.parent:
        archive = shutil.make_archive(tmp_path / root.stem, "zip", root)
        assert contents(read(archive)) == contents(episodes)
    assert all_rows(load(store)).observation.ravel().tolist() == [1, 3, 4]


def test_push_ts_images_may_be_stored_as_floats(tmp_path):
    pixels = np.full((5, 2, 2, 3), 255, np.float32)
    source = open_source(write_zarr(tmp_path / "a", img=pixels))
    assert source.cameras == ("observation/img",)
    assert next(source.episodes()).columns["observation/img"].tobytes() == b"\xff" * 24


@pytest.mark.parametrize(
    ("ends", "message"),
    [((2, 6), "ends at row 6"), ((2, 4), "ends at row 4"), ((3, 2, 5), "rising")],
)
def test_zarrs_episode_ends_must_fit_its_arrays(tmp_path, ends, message):
    refused(write_zarr(tmp_path / "a", ends), message)


def test_a_missing_zarr_chunk_is_not_read_as_zeros(tmp_path):
    store = shutil.copytree(shared_file(PUSH_T), tmp_path / "a", copy_function=shutil.copyfile)
    (store / "data/n_contacts/0.0").unlink()
    (store / "data/img/0.0.0.0").unlink()
    source = open_source(store)
    assert "`data/n_contacts` lacks a chunk at row 0" in source.damage[0]
    assert len(list(source.with_blank_cameras().episodes())) == 3
    refused(store, "`data/img` lacks the file of its chunk at row 0")
    (store / "meta/episode_ends/0").unlink()
    refused(store, "`meta/episode_ends` lacks")


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_zarrs_pickle_codec_is_never_run(tmp_path):
    store = shutil.copytree(shared_file(PUSH_T), tmp_path / "a", copy_function=shutil.copyfile)

    def plant(name):
        file = store / f"data/{name}/.zarray"
        file.write_text(json.dumps(json.loads(file.read_text()) | {"compressor": {"id": "pickle"}}))
        file.with_name("0.0").write_bytes(pickle.dumps(MakesFolder(tmp_path / "ran")))

    plant("state")
    assert "observation/state" not in read(store)[0].columns
    assert "codec pickle" in open_source(store).warnings[0]
    plant("action")
    refused(store, "`data/action` is stored with the codec pickle")
    assert not (tmp_path / "ran").exists()


def transition(x, done=False, **infos):
    def seen(x):
        return {"state": np.float32([[x]]), "wrist": np.full((1, 4, 4, 3), x, np.uint8)}

    return {
        "observations": seen(x),
        "actions": np.zeros(1, np.float32 if x % 2 else np.float64),
        "next_observations": seen(x + 1),
        "rewards": int(infos.get("succeed", 0)),
        "masks": 1.0 - done,
        "dones": done,
        "infos": infos,
    }


def test_serls_transitions_end_at_dones_and_where_the_next_does_not_follow(tmp_path):
    success = [transition(0, intervene_action=np.ones(1)), transition(1, True, succeed=True)]
    time_limit = [transition(2), transition(3, True, succeed=False)]
    interventions = [transition(10), transition(20), transition(21, True), transition(30)]
    # Two lists, as a recorder that appends to its file writes them.
    (tmp_path / "a").write_bytes(pickle.dumps(success + time_limit) + pickle.dumps(interventions))
    source = open_source(tmp_path / "a")
    episodes = list(source.episodes())
    assert source.format == "serl"
    states = [[0, 1, 2], [2, 3, 4], [10, 11], [20, 21, 22], [30, 31]]
    assert column(episodes, "observation/state") == states
    assert [episode.terminated for episode in episodes] == [True, False, False, False, False]
    assert [episode.end_flagged for episode in episodes] == [True, True, False, True, False]
    assert episodes[0].columns["observation/wrist"].shape == (3, 4, 4, 3)
    assert all_rows(load(tmp_path / "a", labeled=True)).reward.sum() == 1
    assert_inspects_and_imports(tmp_path / "a", tmp_path / "out")


@pytest.mark.parametrize(("usual", "success"), [(0, 1), (-1, 0)])
def test_without_infos_only_a_reward_tells_serls_success_from_its_time_limit(
    tmp_path, usual, success
):
    steps = [transition(x, done=x % 10 == 1) for x in (0, 1, 10, 11)]
    for step, reward in zip(steps, (usual, success, usual, usual), strict=True):
        del step["infos"]
        step["rewards"] = reward
    (tmp_path / "a").write_bytes(pickle.dumps(steps))
    assert [episode.terminated for episode in read(tmp_path / "a")] == [True, False]


def test_a_list_of_transitions_may_have_gymnasiums_flags(tmp_path):
    steps = [transition(x) | {"terminated": x == 0, "truncated": x == 2} for x in range(4)]
    for step in steps:
        del step["masks"], step["dones"]
    (tmp_path / "a").write_bytes(pickle.dumps(steps))
    found = [(episode.transitions, episode.terminated) for episode in read(tmp_path / "a")]
    assert found == [(1, True), (2, False), (1, False)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dones": np.zeros(2)}, "`dones` of transition 1 is not one number"),
        ({"actions": np.zeros(2)}, "`actions` must hold numbers, with one shape"),
        ({"infos": MakesFolder("ran")}, "mkdir', which is refused"),
    ],
)
def test_serl_transitions_that_are_refused(tmp_path, change, message):
    (tmp_path / "a").write_bytes(pickle.dumps([transition(0), transition(1) | change]))
    refused(tmp_path / "a", message)


def test_hugging_faces_folder_is_not_taken_for_damaged_rlds(tmp_path):
    for name in "dataset_info.json", "state.json":
        (tmp_path / name).write_text("{}")
    refused(tmp_path, "is not RLDS.*prior_reader")


def test_any_other_files_refusal_points_to_prior_reader(tmp_path):
    write_hdf5(tmp_path / "aloha.h5", qpos=np.zeros((2, 1)))
    np.save(tmp_path / "array.npy", np.zeros(3))
    files = {
        "bag": b"#ROSBAG V2.0\n\0\0",
        "lines.jsonl": b'{"obs": [1, 2], "action": 1}\n' * 2,
        "notes.txt": b"Monday, in the lab\n3 runs, all good\n",
        "number.pkl": pickle.dumps(7),
        "class.pkl": pickle.dumps(range(3)),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    for path in tmp_path, *tmp_path.iterdir():
        refused(path, "prior_reader=module:function")
