"""RLDS in and out: other people's builders, ours, and plain TFDS on what we write."""

import functools
import http.server
import threading

import numpy as np
import pytest
import rlds
import tensorflow_datasets as tfds
from data_helpers import FORMATS, all_rows, contents, load, read, trajectories
from helpers import run_python, shared_file
from rlds_helpers import EVERY_TYPE
from tensorflow_datasets.core.utils import gcs_utils
from tensorflow_datasets.d4rl import dataset_utils

import acme_explore
from acme_explore import InputError
from acme_explore.config.settings import TaskSettings
from acme_explore.data.episode import Episode
from acme_explore.data.rlds import catalog, preparing, writing
from acme_explore.data.rlds.offline import no_cloud_lookups
from acme_explore.envs.task import load_task
from acme_explore.specs.task_spec import leaves

VECTOR = tfds.features.Tensor(shape=(1,), dtype=np.float64)
FLAGS = dict.fromkeys(("is_first", "is_last", "is_terminal"), np.bool_)


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    """TFDS's look-ups are made by native code, so this is the last place to catch one."""
    monkeypatch.setattr(gcs_utils, "exists", lambda path: pytest.fail(f"TFDS asked for {path}"))


def register(name, step_features, episodes):
    """Registers a user's builder, which TFDS's own writer prepares."""

    def info(self):
        features = tfds.features.FeaturesDict({"steps": tfds.features.Dataset(step_features)})
        return tfds.core.DatasetInfo(builder=self, features=features, disable_shuffling=True)

    members = {
        "name": name,
        "VERSION": tfds.core.Version("1.0.0"),
        "_info": info,
        "_split_generators": lambda self, downloads: {"train": self._generate_examples()},
        "_generate_examples": lambda self: enumerate({"steps": steps} for steps in episodes),
        "__module__": "toys",  # TFDS looks for the file of a builder's module.
    }
    type(name, (tfds.core.GeneratorBasedBuilder,), members)


def transitions(prior):
    batch = all_rows(prior)
    columns = batch.observation[:, 0], batch.reward, batch.mask, batch.next_observation[:, 0]
    return list(zip(*columns, strict=True))


def test_a_users_builder_with_nested_observations_and_junk_on_the_last_step():
    column = tfds.features.Tensor(shape=(2, 1), dtype=np.float64, encoding="zlib")
    observation = {"b": VECTOR, "a": {"x": np.float32, "y": column}, "note": tfds.features.Text()}
    observation |= {"camera": tfds.features.Image(), "words": tfds.features.Sequence(np.int64)}
    entries = {"a": {"x": 1, "y": [[2], [3]]}, "note": "text", "words": [1, 2]}
    entries["camera"] = np.full((2, 3, 3), 9, np.uint8)
    steps = [
        {
            "observation": {"b": [t], **entries},
            "action": [r - 2],
            "reward": r,
            "is_terminal": t == 2,
        }
        for t, r in enumerate([5, 7, np.nan])
    ]
    features = {"observation": observation, "action": VECTOR, "reward": np.float32}
    register("nested_steps", features | {"is_terminal": np.bool_}, [steps])

    task = load_task(TaskSettings(env="toys:Awkward"))
    with pytest.raises(InputError, match="prior_download=true"):
        load("nested_steps", task)
    batch = all_rows(load("nested_steps", task, labeled=True, prior_download=True))
    assert batch.observation[0].tolist() == task.make_environment().reset().observation.tolist()
    assert batch.action[0].tolist() == [0.5]
    assert (read("nested_steps")[0].columns["observation/camera"] == entries["camera"]).all()
    assert "observation/words" in acme_explore.inspect_data("nested_steps")["warnings"][-1]

    with no_cloud_lookups():
        folder = tfds.builder("nested_steps").data_dir
    prior = load(folder, labeled=True, prior_observation_keys=("b",))
    assert transitions(prior) == [(0, 5, 1, 1), (1, 7, 0, 2)]
    with pytest.raises(InputError, match=r"split 'test'.*one of train"):
        load(folder, task, prior_split="test")


def test_each_kind_of_feature_is_read_as_tfds_reads_it(tmp_path):
    rng, image, tensor = np.random.default_rng(0), tfds.features.Image, tfds.features.Tensor
    levels = rng.integers(256, size=(9, 14, 4), dtype=np.uint8)
    kinds = {
        "jpeg": (image(shape=(9, 14, 3), encoding_format="jpeg"), levels[..., :3]),
        "grey_jpeg": (image(shape=(9, 14, 1), encoding_format="jpeg"), levels[..., :1]),
        "png": (image(shape=(None, None, 4)), levels),
        "depth": (image(shape=(9, 14, 1), dtype=np.uint16), np.uint16(levels[..., :1]) * 251),
        "metres": (image(shape=(9, 14, 1), dtype=np.float32), np.float32(levels[..., :1]) / 7),
        "pixels": (tensor(shape=(9, 14, 4), dtype=np.uint8), levels),
        "signed": (tensor(shape=(2,), dtype=np.int16, encoding="bytes"), np.int16([-3, 4])),
        "large": (tensor(shape=(2,), dtype=np.int64), [-(2**63), 2**63 - 1]),
        "rounded": (VECTOR, [0.1]),
        "words": (tensor(shape=(2,), dtype=np.str_), ["é", ""]),
        "label": (tfds.features.ClassLabel(names=["a", "b"]), "b"),
        "box": (tfds.features.BBoxFeature(), tfds.features.BBox(0.0, 0.25, 0.5, 1.0)),
    }
    features, step = ({key: kind[part] for key, kind in kinds.items()} for part in (0, 1))
    register("all_kinds", {"observation": features}, [[{"observation": step}] * 2])
    (ours,) = read("all_kinds", prior_download=True)
    with no_cloud_lookups():
        builder = tfds.builder("all_kinds")
        (theirs,) = builder.as_dataset("train")
    for key, value in next(theirs["steps"].as_numpy_iterator())["observation"].items():
        column = ours.columns[f"observation/{key}"]
        assert column.dtype == np.asarray(value).dtype, key
        np.testing.assert_equal(column[1], value, key)


def test_a_split_is_sliced_as_tfds_slices_it(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_SHARD_BYTES", 400)
    episodes = [Episode({"observation": np.full((2, 1), n)}) for n in range(14)]
    writing.write_dataset(tmp_path, "counted", {"train": episodes[:11], "val": episodes[11:]}, {})
    builder = tfds.builder_from_directory(str(tmp_path))
    assert 2 < builder.info.splits["train"].num_shards < 11
    in_order = tfds.ReadConfig(interleave_cycle_length=1)
    slices = "[:50%]", "[15%:-25%]", "[-3:]", "[2:9]", "[1shard]", "[1shard:]", "[:-1shard]"
    for split in "all", "val + train[:2]", *(f"train{each}" for each in slices):
        theirs = builder.as_dataset(split, read_config=in_order)
        expected = [next(iter(e["steps"]))["observation"].numpy()[0] for e in theirs]
        found = [e.columns["observation"][0, 0] for e in read(tmp_path, prior_split=split)]
        assert found == expected, split


def test_tfds_loads_every_type_that_is_written(tmp_path):
    writing.write_dataset(tmp_path, "types", {"train": [EVERY_TYPE]}, {})
    (episode,) = tfds.as_numpy(tfds.builder_from_directory(str(tmp_path)).as_dataset("train"))
    steps = [leaves(step) for step in episode["steps"]]
    for path, column in EVERY_TYPE.columns.items():
        loaded = np.array(
            [step[path] for step in steps], object if column.dtype == object else None
        )
        assert loaded.dtype == column.dtype, path
        np.testing.assert_equal(loaded, column, path)
    assert (episode["robot"]["name"], episode["mass"].tolist()) == (b"arm", [0.1, 0.2])


def test_the_core_prepares_a_built_in_dataset_where_tfds_finds_it(tmp_path):
    folder = preparing.prepare(catalog.RandomRollouts(steps=30), tmp_path)
    builder = tfds.builder("random_rollouts", steps=30, data_dir=tmp_path)
    assert builder.data_dir == str(folder)
    assert [len(list(episode["steps"])) for episode in builder.as_dataset("train")] == [31]


def test_a_record_with_a_reset_inside_is_cut_there():
    steps = [{"observation": [o], "action": [0], "is_first": o % 10 == 0} for o in (0, 1, 10, 11)]
    register("two_in_one", {"observation": VECTOR, "action": VECTOR, "is_first": np.bool_}, [steps])
    found = transitions(load("two_in_one", prior_download=True))
    assert [(o, n) for o, _, _, n in found] == [(0, 1), (10, 11)]


@pytest.mark.parametrize("key", ["d4rl", "d4rl-next"])
def test_the_final_observation_from_tfds_own_d4rl_converter_is_never_used(tmp_path, key):
    FORMATS[key].write(tmp_path / "a.h5", trajectories([(2, True), (2, False), (2, True)]))
    converted = [e["steps"] for _, e in dataset_utils.generate_examples(str(tmp_path / "a.h5"))]
    assert converted[0]["observation"][-1] == (202 if key == "d4rl-next" else 0)
    features = {
        "observation": VECTOR,
        "action": VECTOR,
        "reward": np.float64,
        "discount": np.float32,
    }
    episodes = [{name: list(steps[name]) for name in features | FLAGS} for steps in converted]
    name = f"{key}_like".replace("-", "_")
    register(name, features | FLAGS, episodes)
    unlabeled = transitions(load(name, prior_download=True))
    assert [(o, n) for o, _, _, n in unlabeled] == [(0, 1), (100, 101), (200, 201)]
    labeled = [(o, mask) for o, _, mask, _ in transitions(load(name, labeled=True))]
    assert labeled == [(0, 1), (1, 0), (100, 1), (200, 1), (201, 0)]


def test_plain_tfds_and_the_rlds_library_read_an_import(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_SHARD_BYTES", 1)
    outcomes = [(2, True), (1, False)] * 10
    FORMATS["cog"].write(tmp_path / "a.npy", trajectories(outcomes))
    acme_explore.import_data(tmp_path / "a.npy", out=tmp_path / "My data (2)")
    builder = tfds.builder_from_directory(str(tmp_path / "My data (2)"))
    assert builder.info.splits["train"].num_shards == 20
    for number, (episode, (length, ended)) in enumerate(
        zip(builder.as_dataset("train"), outcomes, strict=True)
    ):
        steps = list(episode[rlds.STEPS].as_numpy_iterator())
        assert [s[rlds.OBSERVATION]["state"][0] - 100 * number for s in steps] == [
            *range(length + 1)
        ]
        assert [s[rlds.OBSERVATION]["image"][3, 3, 2] for s in steps] == [*range(length + 1)]
        assert [s[rlds.REWARD] for s in steps[:-1]] == [
            100 * number + t + 0.5 for t in range(length)
        ]
        assert [s[rlds.IS_FIRST] for s in steps] == [True] + [False] * length
        assert [s[rlds.IS_LAST] for s in steps] == [False] * length + [True]
        assert [s[rlds.IS_TERMINAL] for s in steps] == [False] * length + [ended]
    assert rlds.transformations.episode_length(episode[rlds.STEPS]) == 2
    assert len(read(tmp_path / "My data (2)", prior_split="train[:25%]")) == 5


def test_an_open_x_dataset_keeps_its_splits_images_and_text(tmp_path):
    folder = shared_file("rlds/bridge_dataset")
    assert acme_explore.import_data(folder, out=tmp_path)["splits"].keys() == {"train", "val"}
    theirs, ours = (
        next(iter(tfds.builder_from_directory(str(path)).as_dataset("val[3:]")))
        for path in (folder / "1.0.0", tmp_path)
    )
    assert ours["episode_metadata"] == theirs["episode_metadata"]
    for step, copy in zip(*(e["steps"].as_numpy_iterator() for e in (theirs, ours)), strict=True):
        np.testing.assert_equal({**copy, "is_last": False}, step)


@pytest.mark.parametrize("first", ["acme_explore.data", "tensorflow_datasets as tfds"])
def test_tfds_knows_the_builders_whichever_is_imported_first(first):
    names = "point_maze_waypoints random_rollouts d4rl_antmaze_v2 d4rl_adroit_v1 ogbench_maze"
    names += " ant_maze_waypoints adroit_scripted"
    code = f"import {first}, acme_explore.data, tensorflow_datasets as tfds\n"
    code += f"print(*(tfds.builder_cls(name).name for name in {names.split()}))"
    assert run_python("-c", code).stdout.strip() == names


def test_tfds_load_makes_the_generated_sets():
    small = {"builder_kwargs": {"steps": 250}, "split": "train"}
    first, second = tfds.load("point_maze_waypoints/umaze", **small)
    assert [len(list(episode["steps"])) for episode in (first, second)] == [201, 51]
    assert first["steps"].element_spec.keys() == {"observation", "action", *FLAGS}
    assert first["recorded_in"] == "PointMaze_UMaze-v3"
    (step, *_), _ = (episode["steps"] for episode in tfds.load("random_rollouts", **small))
    assert step["reward"] < 0 and step["observation"].shape == (3,)


def test_tfds_and_prior_share_a_built_in_set_whichever_prepared_it(monkeypatch):
    ours = read("random_rollouts/steps=30,seed=5")
    tfds.load("random_rollouts", builder_kwargs={"steps": 40, "seed": 5})
    monkeypatch.setattr(preparing, "write", lambda *given: pytest.fail("It was prepared again."))
    (theirs,) = tfds.load("random_rollouts", builder_kwargs={"steps": 30, "seed": 5})["train"]
    seen = [step["observation"] for step in theirs["steps"].as_numpy_iterator()]
    assert np.array_equal(seen, ours[0].columns["observation"]) and len(seen) == 31
    assert read("random_rollouts/steps=40,seed=5")[0].transitions == 40


def test_a_public_set_takes_a_local_file_and_notices_a_change(tmp_path):
    for episodes in 2, 3, 3:
        FORMATS["ogbench"].write(tmp_path / "a.npz", trajectories([(2, False)] * episodes))
        kwargs = {"path": tmp_path / "a.npz"}
        dataset = tfds.load("ogbench_maze/antmaze-large-navigate", builder_kwargs=kwargs)["train"]
        assert len(list(dataset)) == episodes


def test_a_public_set_downloads_only_when_asked(tmp_path):
    asked = []
    FORMATS["d4rl"].write(tmp_path / "door-human-v1.hdf5", trajectories([(3, True), (2, False)]))

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *details):
            asked.append(self.path)

    handler = functools.partial(Handler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/door-human-v1.hdf5"
        builder = tfds.builder("d4rl_adroit_v1/door-human", url=url)
        assert not asked
        builder.download_and_prepare()
        server.shutdown()
    assert asked == ["/door-human-v1.hdf5"]
    assert contents(read(builder.data_dir)) == contents(read(tmp_path / "door-human-v1.hdf5"))


def test_the_public_sets_have_their_publishers_addresses():
    for name, address in {
        "d4rl_antmaze_v2/large-play": "offline_rl/ant_maze_v2/Ant_maze_hardest-maze_noisy_"
        "multistart_True_multigoal_False_sparse_fixed.hdf5",
        "d4rl_adroit_v1/pen-cloned": "offline_rl/hand_dapg_v1/pen-cloned-v1.hdf5",
        "ogbench_maze/pointmaze-giant-stitch": "ogbench/pointmaze-giant-stitch-v0.npz",
    }.items():
        assert (
            tfds.builder(name).urls["train"] == f"https://rail.eecs.berkeley.edu/datasets/{address}"
        )
