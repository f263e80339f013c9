import dataclasses
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import tensorflow_datasets as tfds
from helpers import same_bits, shared_file, write_hdf5
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from tensorflow_datasets.core.utils import gcs_utils

from acme_explore.config.settings import Frame, PriorSettings, TaskSettings
from acme_explore.data import builders, rlds
from acme_explore.data.hdf5 import read_hdf5
from acme_explore.data.offline_tfds import no_cloud_lookups
from acme_explore.data.prior import load_prior
from acme_explore.envs.point_maze import open_point_maze
from acme_explore.envs.task import load_task
from acme_explore.errors import InputError
from acme_explore.replay.chunks import cut_chunk

CORRIDOR = load_task(TaskSettings(env="toys:Corridor"))
UMAZE = TaskSettings(env="PointMaze_UMaze-v3", goal=(3, 1))
LARGE = TaskSettings(env="PointMaze_Large-v3", goal=(7, 1))
TWO_ROWS = {"observations": [[0.0], [1.0]], "actions": [[0.0], [0.0]], "timeouts": [0, 1]}


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    """TFDS's look-ups are made by native code, so this is the last place to catch one."""
    monkeypatch.setattr(gcs_utils, "exists", lambda path: pytest.fail(f"TFDS asked for {path}"))


def load(source, task=CORRIDOR, labeled=False, **settings):
    return load_prior(PriorSettings(prior=str(source), **settings), task, labeled=labeled)


def transitions(prior):
    """Returns (observation, reward, mask, next observation) for a task with one value."""
    batches = [cut_chunk(e.rlds_steps(), 0, 0, e.transitions).transitions() for e in prior.episodes]
    return [(o[0], r, m, n[0]) for batch in batches for o, _, r, m, n in zip(*batch, strict=True)]


@given(
    st.lists(st.tuples(st.integers(1, 5), st.booleans()), max_size=5).map(
        lambda p: [*p, (2, False)]
    ),
    st.booleans(),
)
def test_hdf5_gives_exactly_its_transitions_and_none_across_a_reset(plans, with_successors):
    rows = [
        (100 * e + t, t == length - 1, ended and t == length - 1)
        for e, (length, ended) in enumerate(plans)
        for t in range(length)
    ]
    observation, last, terminal = np.array(rows, np.float64).T
    columns = {
        "observations": observation[:, None],
        "actions": np.zeros((len(rows), 1)),
        "rewards": observation[:, None] + 0.5,
        "terminals": terminal,
        "timeouts": np.append(last[:-1] - terminal[:-1], 0),  # The file's end has no flag.
    }
    if with_successors:
        columns["next_observations"] = observation[:, None] + 1
    with tempfile.TemporaryDirectory() as folder:
        path = write_hdf5(Path(folder, "data.hdf5"), **columns)
        labeled, unlabeled = transitions(load(path, labeled=True)), transitions(load(path))

    known = [(o, end) for o, is_last, end in rows if with_successors or not is_last]
    assert [(o, n) for o, _, _, n in unlabeled] == [(o, o + 1) for o, _ in known]
    assert np.isnan([(r, m) for _, r, m, _ in unlabeled]).all()
    # A terminal row needs no successor, so with labels it counts even when there is none.
    usable = [(o, end) for o, is_last, end in rows if with_successors or not is_last or end]
    assert [row[:3] for row in labeled] == [(o, o + 0.5, not end) for o, end in usable]
    assert all(n == o + 1 for o, _, mask, n in labeled if mask)


def test_a_jump_to_the_next_row_ends_an_episode(tmp_path):
    observations = np.array([[1.0], [2], [11], [12]])
    path = write_hdf5(
        tmp_path / "a.h5",
        observations=observations,
        next_observations=observations + 1,
        actions=np.zeros((4, 1)),
    )
    assert [e.observation[:, 0].tolist() for e in read_hdf5(path)] == [[1, 2, 3], [11, 12, 13]]


@pytest.mark.parametrize(
    ("name", "episodes", "steps", "reward_sum"),
    [
        ("d3rlpy/pendulum_v1.1.0.h5", 500, 99_500, -90_240.40),
        ("d3rlpy/cartpole_v1.1.0.h5", 1582, 99_866, 99_866),
        ("d4rl/maze2d-umaze-v1.hdf5", 10, 28_407, 0),
        ("d4rl/door-human-v1.hdf5", 2, 600, 750.57),
        ("d4rl/hopper_medium-v2.hdf5", 2, 911 + 2, 2877.91),
    ],
)
def test_real_hdf5_files(name, episodes, steps, reward_sum):
    read = read_hdf5(shared_file(name))
    assert (len(read), sum(len(episode.action) for episode in read)) == (episodes, steps)
    assert sum(e.reward.sum(dtype=np.float64) for e in read) == approx(reward_sum, abs=0.01)


@pytest.mark.parametrize(
    ("name", "settings"),
    [("maze2d-umaze-v1.hdf5", UMAZE), ("maze2d-large-dense-v1-waypoint.hdf5", LARGE)],
)
def test_maze2d_data_obeys_the_simulator_after_its_change_of_frame(name, settings):
    path, task = shared_file(f"d4rl/{name}"), load_task(settings)
    with pytest.raises(InputError, match="prior_frame=maze2d"):
        load(path, task)
    episode = max(load(path, task, prior_frame="maze2d").episodes, key=lambda e: e.transitions)
    point = open_point_maze(settings.env, {})[0].unwrapped.point_env
    errors = []
    for step in range(300):
        point.set_state(*np.split(episode.observation[step], 2))
        errors.append(
            abs(point.step(episode.action[step])[0] - episode.observation[step + 1]).max()
        )
    assert np.mean(np.array(errors) < 1e-3) > 0.9


def test_an_affine_frame_and_the_action_bounds_apply_to_stored_data(tmp_path):
    path = write_hdf5(
        tmp_path / "a.h5", observations=[[1, 2]] * 3, actions=[[1.5], [9], [0]], timeouts=[0, 0, 1]
    )
    task = load_task(TaskSettings(env="toys:Awkward", observation_keys=("b",)))
    frame = Frame(observation_matrix=((10, 1),), observation_offset=(0.5,), action_matrix=((2,),))
    (episode,) = load(path, task, prior_frame=frame).episodes
    assert episode.observation[0].tolist() == [12.5]
    assert episode.action[:2, 0].tolist() == approx([0.5, 1 - 1e-5])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"observations": np.zeros((2, 3))}, r"shape \(3,\).*needs \(1,\)"),
        ({"actions": np.zeros((3, 1))}, r"`actions` has shape \(3, 1\)"),
        ({"observations": [[0.0], [np.nan]]}, "episode 0 is NaN or infinite at step 1"),
        ({"observations": [b"a", b"b"]}, "array of numbers"),
        ({"actions": None}, "has no `actions`"),
        ({"timeouts": None}, "where episodes end"),
        ({"timeouts": [1, 1]}, "no transitions"),
    ],
)
def test_bad_hdf5_is_refused_with_the_cause(tmp_path, change, message):
    columns = {name: column for name, column in (TWO_ROWS | change).items() if column is not None}
    with pytest.raises(InputError, match=message):
        load(write_hdf5(tmp_path / "bad.h5", **columns))


def test_bad_sources_are_refused_with_the_cause(tmp_path):
    whole = write_hdf5(tmp_path / "whole.h5", **TWO_ROWS)
    (tmp_path / "cut.h5").write_bytes(whole.read_bytes()[:1000])
    with h5py.File(tmp_path / "vast.h5", "w") as file:
        for name in "observations", "actions":
            file.create_dataset(name, (10**13, 1), "f", chunks=(1, 1))
    empty = "d4rl/med_test_singstartAntmaze_medium_test_multistart_False_multigoal_False.hdf5"
    for source, message in [
        (tmp_path / "cut.h5", "cannot be read as HDF5"),
        (tmp_path / "vast.h5", "over the limit"),
        ("missing.hdf5", "does not exist"),
        (tmp_path, "not an RLDS dataset"),
        ("waypionts", "Did you mean 'waypoints'"),
        ("waypoints", "needs a point maze"),
        ("d4rl_antmaze/umaze-v0", "prior_download=true"),
        (shared_file(empty), "holds no steps"),
    ]:
        with pytest.raises(InputError, match=message):
            load(source)
    with pytest.raises(InputError, match="has no rewards"):
        load(whole, labeled=True)


@pytest.mark.parametrize("name", ["hopper_medium-v2.hdf5", "antmaze-medium-diverse-v0.hdf5"])
def test_the_hdf5_builder_writes_the_readers_episodes(tmp_path, name):
    path = shared_file(f"d4rl/{name}")
    builders.FlatHdf5(path=path, data_dir=tmp_path).download_and_prepare()
    stored = rlds.read_rlds(rlds.builder_in_folder(tmp_path / "flat_hdf5"), "train", None)
    assert same_bits([vars(e) for e in stored], [vars(e) for e in read_hdf5(path)])


def test_waypoint_data_is_seeded_cached_unlabeled_and_blind_to_the_goal():
    def generate(goal, **settings):
        progress = []
        task = load_task(dataclasses.replace(LARGE, goal=goal))
        chosen = PriorSettings(prior="waypoints", prior_steps=4100, **settings)
        prior = load_prior(chosen, task, labeled=False, on_progress=lambda *p: progress.append(p))
        return prior, progress

    prior, progress = generate((7, 1))
    again, no_progress = generate((7, 10))
    assert (prior.transitions, progress[-1], no_progress) == (4100, (4100, 4100), [])
    assert (
        prior.fingerprint()
        == again.fingerprint()
        != generate((7, 1), prior_seed=1)[0].fingerprint()
    )
    maze = load_task(LARGE).maze
    cells = {maze.cell_at(row[:2]) for episode in prior.episodes for row in episode.observation}
    assert cells <= set(maze.open_cells) and len(cells) > 35
    stored = builders.PointMazeWaypoints(steps=4100).info.features["steps"]
    assert set(stored.keys()) == {"observation", "action", "is_first", "is_last", "is_terminal"}


def test_a_maze_gives_the_oracle_labels_for_its_own_goal():
    prior = load("waypoints", load_task(UMAZE), labeled=True, prior_steps=2000)
    distance = np.concatenate([np.hypot(*(e.observation[1:, :2] + 1).T) for e in prior.episodes])
    reward = np.concatenate([e.reward[:-1] for e in prior.episodes])
    assert set(reward[distance < 0.09]) <= {0} and set(reward[distance > 0.81]) == {-1}
    assert 0 in reward
    assert all((e.discount[:-1] == -e.reward[:-1]).all() for e in prior.episodes)


class DictSteps(tfds.core.GeneratorBasedBuilder):
    """A user's registered builder: nested observations, junk on the last step, no discount."""

    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        vector = tfds.features.Tensor(shape=(1,), dtype=np.float64)
        column = tfds.features.Tensor(shape=(2, 1), dtype=np.float64)
        observation = {
            "b": vector,
            "a": {"x": np.float32, "y": column},
            "note": tfds.features.Text(),
        }
        steps = {"observation": observation, "action": vector, "reward": np.float32}
        features = {"steps": tfds.features.Dataset(steps | {"is_terminal": np.bool_})}
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _split_generators(self, dl_manager):
        return {"train": self._generate_examples()}

    def _generate_examples(self):
        steps = [
            {
                "observation": {"b": [t], "a": {"x": 1, "y": [[2], [3]]}, "note": "text"},
                "action": [value - 2],
                "reward": value,
                "is_terminal": t == 2,
            }
            for t, value in enumerate([5, 7, np.nan])
        ]
        yield 0, {"steps": steps}


def test_a_registered_builder_flattens_as_the_environment_does():
    task = load_task(TaskSettings(env="toys:Awkward"))
    with pytest.raises(InputError, match="prior_download=true"):
        load("dict_steps", task)
    (episode,) = load("dict_steps", task, labeled=True, prior_download=True).episodes
    assert episode.observation[0].tolist() == task.make_environment().reset().observation.tolist()
    assert episode.action[0].tolist() == [0.5]

    with no_cloud_lookups():
        folder = tfds.builder("dict_steps").data_dir
    prior = load(folder, labeled=True, prior_observation_keys=("b",))
    assert transitions(prior) == [(0, 5, 1, 1), (1, 7, 0, 2)]
    with pytest.raises(InputError, match=r"`observation/note` is not a vector"):
        load(folder)
    with pytest.raises(InputError, match="split 'test'"):
        load(folder, task, prior_split="test")


class D4rlLookalike(DictSteps):
    """Named like TFDS's D4RL builders."""


def test_the_final_observation_from_tfds_d4rl_builders_is_never_used():
    settings = {"prior_download": True, "prior_observation_keys": ("b",)}
    assert [(o, n) for o, _, _, n in transitions(load("d4rl_lookalike", **settings))] == [(0, 1)]
    labeled = load("d4rl_lookalike", labeled=True, **settings)
    assert transitions(labeled) == [(0, 5, 1, 1), (1, 7, 0, 1)]


def test_a_real_rlds_folder():
    builder = rlds.builder_in_folder(shared_file("rlds/bridge_dataset"))
    episodes = rlds.read_rlds(builder, "val", ["state"])
    assert [episode.observation["state"].shape for episode in episodes] == [(10, 7)] * 25
