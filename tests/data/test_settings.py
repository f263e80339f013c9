"""Keys, frames, filters, mixtures and the cache."""

import dataclasses
import itertools
import os
from pathlib import Path

import numpy as np
import pytest
from data_helpers import FORMATS, TWO_ROWS, all_rows, load, read, trajectories
from helpers import CORRIDOR, shared_file, write_hdf5
from pytest import approx

import acme_explore
from acme_explore import InputError
from acme_explore.config.settings import Frame, TaskSettings
from acme_explore.config.sources import read_file
from acme_explore.data import shard_cache
from acme_explore.data.derived import derived
from acme_explore.envs.task import load_task
from acme_explore.envs.tasks.point_maze import open_point_maze
from acme_explore.replay.batch import concatenate
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.nodes.prior_replay import PriorReplay
from acme_explore.runtime.nodes.relabeler import PriorChunks

UMAZE = TaskSettings(env="PointMaze_UMaze-v3", goal=(3, 1))
LARGE = TaskSettings(env="PointMaze_Large-v3", goal=(7, 1))
ONE_VALUE = load_task(TaskSettings(env="toys:Awkward", observation_keys=("b",)))
PLANE = dataclasses.replace(ONE_VALUE, spec=dataclasses.replace(ONE_VALUE.spec, observation_size=2))


def made(path, plans):
    FORMATS["d4rl-next"].write(path, trajectories(plans))
    return path


def plan_with(**overrides):
    config = resolve(read_file(CORRIDOR), overrides)
    return Experiment(config, load_task(config.task), Path())


@pytest.mark.parametrize(
    ("name", "settings"),
    [("maze2d-umaze-v1.hdf5", UMAZE), ("maze2d-large-dense-v1-waypoint.hdf5", LARGE)],
)
def test_maze2d_data_obeys_the_simulator_after_its_change_of_frame(tmp_path, name, settings):
    path, task = shared_file(f"d4rl/{name}"), load_task(settings)
    with pytest.raises(InputError, match="prior_frame=maze2d"):
        load(path, task)
    prior = load(path, task, prior_frame="maze2d")
    rows, point = all_rows(prior), open_point_maze(settings.env, {})[0].unwrapped.point_env
    errors = []
    for row in range(300):
        point.set_state(*np.split(rows.observation[row], 2))
        errors.append(abs(point.step(rows.action[row])[0] - rows.next_observation[row]).max())
    assert np.mean(np.array(errors) < 1e-3) > 0.9

    changes = {"prior_frame": "maze2d", "goal": settings.goal}
    acme_explore.import_data(path, changes, out=tmp_path, env=settings.env)
    assert load(tmp_path, task, prior_frame="maze2d").fingerprint() == prior.fingerprint()


def test_an_affine_frame_and_the_action_bounds_apply_to_stored_data(tmp_path):
    columns = {"observations": [[1, 2]] * 3, "actions": [[1.5], [9], [0]], "timeouts": [0, 0, 1]}
    path = write_hdf5(tmp_path / "a.h5", **columns)
    frame = Frame(observation_matrix=((10, 1),), observation_offset=(0.5,), action_matrix=((2,),))
    prior = load(path, ONE_VALUE, prior_frame=frame)
    assert all_rows(prior).observation.tolist() == [[12.5]] * 2
    assert (all_rows(prior).action[:, 0].tolist(), prior.shards[0].clipped) == (
        approx([0.5, 1 - 1e-5]),
        1,
    )
    with pytest.raises(InputError, match="observation_matrix needs 2 values in each row"):
        load(path, ONE_VALUE, prior_frame=Frame(observation_matrix=((1,),)))


def test_an_action_range_maps_onto_the_environments_bounds(tmp_path):
    path = write_hdf5(tmp_path / "a.h5", **TWO_ROWS | {"actions": [[7.5], [0]]})
    assert all_rows(load(path, ONE_VALUE, prior_action_range=(0, 10))).action.tolist() == [[0.5]]
    changes = {"prior_action_range": [0, [10]]}
    acme_explore.import_data(path, changes, out=tmp_path / "alone")
    changes["observation_keys"] = ["b"]
    acme_explore.import_data(path, changes, out=tmp_path / "fitted", env="toys:Awkward")
    assert [read(tmp_path / name)[0].columns["action"][0] for name in ("alone", "fitted")] == [
        0.5,
        3,
    ]
    with pytest.raises(InputError, match="low below high"):
        load(path, prior_action_range=(1, 1))


@pytest.fixture
def nested(tmp_path):
    def rows(*values):
        return np.array([values] * 2, float)

    observation = {"arm/y": rows(2, 3), "arm/x": rows(1), "grip": rows(4), "note": [b"a", b"b"]}
    columns = {f"observations/{key}": column for key, column in observation.items()}
    columns |= {"actions/turn": rows(3), "actions/stop": rows(0), "rewards": [5, 6]}
    return write_hdf5(tmp_path / "a.h5", **columns, timeouts=[0, 1])


def test_entries_are_renamed_chosen_and_flattened_as_the_environments_are(nested):
    task = load_task(TaskSettings(env="toys:Awkward"))
    right = {"prior_rename": {"arm": "a", "grip": "b"}, "prior_action_keys": ("turn",)}
    rows = all_rows(load(nested, task, **right))
    assert (rows.observation.tolist(), rows.action.tolist()) == ([[1, 2, 3, 4]], [[0.5]])
    reordered = load(nested, task, **right, prior_observation_keys=("b", "a"))
    assert all_rows(reordered).observation.tolist() == [[4, 1, 2, 3]]
    for wrong, message in [
        ({"prior_rename": {}}, "has no observation 'a/x'"),
        ({"prior_rename": {"grop": "b"}}, "Did you mean 'grip'"),
        ({"prior_rename": {"grip": "note"}}, "its own name"),
        ({"prior_action_keys": None}, "Set prior_action_keys to some of stop, turn"),
        ({"prior_observation_keys": ("note",)}, "`observation/note` holds text"),
    ]:
        with pytest.raises(InputError, match=message):
            load(nested, task, **right | wrong)


def test_import_applies_the_same_settings(nested, tmp_path):
    def imported(name, **changes):
        acme_explore.import_data(nested, changes, out=tmp_path / name)
        return {
            path: column.tolist()[0] for path, column in read(tmp_path / name)[0].columns.items()
        }

    bare = {"prior_rewards": False, "prior_actions": False}
    kept = imported("a", **bare, prior_rename={"arm/x": "x"}, prior_observation_keys=["x", "note"])
    assert kept == {"observation/x": [1], "observation/note": b"a"}
    flat = imported("b", prior_flatten=True, prior_action_keys=["turn", "stop"])
    assert flat == {"observation": [1, 2, 3, 4], "action": [3, 0], "reward": 5, "discount": 1}


PLACES = [(1, 1), (7, 7), (7, 12), (22, 3), (22, 12), (33, 22), (-1, 1)]


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({"prior_region": "right"}, [0, 1, 2, 6]),
        ({"prior_region": "right", "prior_cut": (5, 10)}, [0, 6]),
        ({"prior_region": "bottom"}, [0, 1, 3, 6]),
        ({"prior_region": "no_corner"}, [0, 1, 2, 3, 6]),
        ({"prior_region": "stripes"}, [0, 3, 4, 5]),
        ({"prior_region": "stripes", "prior_stripe_width": 20}, [0, 1, 2]),
        ({"prior_region": "checkers"}, [0, 1, 3, 4, 5]),
        ({"prior_region": "subopt"}, [0, 1, 3, 5, 6]),
        ({"prior_region": ((0, 10, None, 10), (30, None, None, None))}, [0, 1, 5]),
        ({"prior_direction": "northeast"}, [0, 1, 2, 3, 4, 6]),
        ({"prior_direction": "southwest"}, [5]),
        ({"prior_direction": "northeast", "prior_region": "bottom"}, [0, 1, 3, 6]),
    ],
)
def test_filters_keep_the_transitions_that_start_in_place(tmp_path, settings, kept):
    walk = np.array([*PLACES, (0, 1)], float)
    columns = {"observations": walk, "actions": np.ones((8, 1)), "timeouts": np.arange(8) == 7}
    rows = all_rows(load(write_hdf5(tmp_path / "a.h5", **columns), PLANE, **settings))
    assert rows.observation.tolist() == walk[kept].tolist()
    assert rows.next_observation.tolist() == walk[np.add(kept, 1)].tolist()


def test_a_filtered_import_is_clean_rlds(tmp_path):
    path = made(tmp_path / "a.h5", [(50, True)] * 4)
    acme_explore.import_data(path, {"prior_share": 0.5}, out=tmp_path / "out")
    assert acme_explore.inspect_data(tmp_path / "out")["warnings"] == []
    filtered = load(path, labeled=True, prior_share=0.5)
    assert load(tmp_path / "out", labeled=True).fingerprint() == filtered.fingerprint()


def test_shares_and_subsets_are_seeded(tmp_path):
    path = made(tmp_path / "a.h5", [(50, True)] * 40)

    def kept(**settings):
        rows = all_rows(load(path, labeled=True, **settings))
        assert (rows.next_observation == rows.observation + 1).all()
        assert ((rows.mask == 0) == (rows.observation[:, 0] % 100 == 49)).all()
        return set(rows.observation[:, 0])

    assert len(kept(prior_share=0.1)) == approx(200, abs=40)
    assert kept(prior_share=0.1) < kept(prior_share=0.5) != kept(prior_share=0.5, prior_seed=1)
    assert len(kept(prior_episodes=3)) == 150
    assert kept(prior_episodes=3) < kept(prior_episodes=9) != kept(prior_episodes=9, prior_seed=1)
    assert {state // 100 for state in kept(prior_top_return=0.1)} == {36, 37, 38, 39}
    assert kept(prior_top_return=0.1, prior_episodes=2) < kept(prior_top_return=0.1)
    for settings, message in [
        ({"prior_episodes": 41}, "more than the 40 episodes"),
        ({"prior_share": 1e-9}, "No transition"),
        ({"prior_region": "right"}, "first two observation values"),
        ({"prior_weights": (1, 2)}, "one weight for each"),
    ]:
        with pytest.raises(InputError, match=message):
            load(path, **settings)
    with pytest.raises(InputError, match="needs rewards"):
        load(write_hdf5(tmp_path / "b.h5", **TWO_ROWS), prior_top_return=0.5)


@pytest.mark.parametrize(("weights", "share"), [(None, 0.1), ((3, 1), 0.75)])
def test_sources_mix_by_weight_or_else_by_size(tmp_path, weights, share):
    small = write_hdf5(
        tmp_path / "a.h5",
        observations=-np.ones((11, 1)),
        actions=np.zeros((11, 1)),
        timeouts=np.zeros(11),
    )
    prior = load([small, made(tmp_path / "b.h5", [(9, False)] * 10)], prior_weights=weights)
    held = PriorReplay(plan_with(prior_window=8192), prior)
    held.prepare(0)
    chunks = itertools.islice(PriorChunks(prior, seed=0).after(0), 1000)
    relabeled = concatenate([chunk.transitions() for chunk in chunks]).observation
    for observations in np.array(held.buffer.view.packed)[:, 0], relabeled:
        assert np.mean(observations < 0) == approx(share, abs=0.02)


def test_a_window_keeps_to_its_budget_draws_rows_evenly_and_needs_no_saving(tmp_path):
    prior = load(made(tmp_path / "a.h5", [(1, False), (9, False)] * 100))
    experiment = plan_with(prior_memory_mb=512 * 20 / 1e6)
    window, seen = PriorReplay(experiment, prior), []
    for step in range(0, 3200, 64):
        assert window.prepare(step) == step + 32
        seen.append(np.array(window.buffer.view.packed))
    assert seen[0].shape == (512, 5)
    states = np.concatenate(seen)[:, 0]
    assert (len(set(states)), np.mean(states // 100 % 2 == 0)) == (1000, approx(0.1, abs=0.01))
    resumed = PriorReplay(experiment, prior)
    resumed.prepare(step + 31)
    np.testing.assert_array_equal(resumed.buffer.view.packed, seen[-1])


def test_a_conversion_is_kept_until_its_source_or_its_settings_change(tmp_path, monkeypatch):
    conversions, write_part = [], shard_cache.write_part
    monkeypatch.setattr(shard_cache, "write_part", lambda *a: conversions.append(write_part(*a)))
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


def test_waypoint_data_is_seeded_cached_and_blind_to_the_goal():
    def generate(goal, **settings):
        task = load_task(dataclasses.replace(LARGE, goal=goal))
        return load("waypoints", task, prior_steps=4100, **settings)

    prior = generate((7, 1))
    assert (prior.transitions, generate((7, 10))) == (4100, prior)
    assert prior.fingerprint() != generate((7, 1), prior_seed=1).fingerprint()
    maze = load_task(LARGE).maze
    cells = {maze.cell_at(row[:2]) for row in all_rows(prior).observation}
    assert cells <= set(maze.open_cells) and len(cells) > 35


def test_a_maze_gives_the_oracle_labels_for_its_own_goal():
    rows = all_rows(load("waypoints", load_task(UMAZE), labeled=True, prior_steps=2000))
    distance = np.hypot(*(rows.next_observation[:, :2] + 1).T)
    assert set(rows.reward[distance < 0.09]) <= {0} and set(rows.reward[distance > 0.81]) == {-1}
    assert 0 in rows.reward and (rows.mask == -rows.reward).all()
