"""The settings for keys, coordinate frames and action ranges."""

import numpy as np
import pytest
from data_helpers import LARGE_MAZE, ONE_VALUE_TASK, TWO_ROWS, UMAZE, all_rows, load, read
from helpers import shared_file, write_hdf5
from pytest import approx

import acme_explore
from acme_explore import InputError
from acme_explore.config.settings import Frame, TaskSettings
from acme_explore.envs.task import load_task
from acme_explore.envs.tasks.point_maze import open_point_maze


@pytest.mark.parametrize(
    ("name", "settings"),
    [("maze2d-umaze-v1.hdf5", UMAZE), ("maze2d-large-dense-v1-waypoint.hdf5", LARGE_MAZE)],
)
def test_maze2d_data_obeys_the_simulator_after_its_change_of_frame(tmp_path, name, settings):
    path, task = shared_file(f"d4rl/{name}"), load_task(settings)
    with pytest.raises(InputError, match="prior_frame=maze2d"):
        load(path, task)
    prior = load(path, task, prior_frame="maze2d")
    batch, point = all_rows(prior), open_point_maze(settings.env, {})[0].unwrapped.point_env
    errors = []
    for index in range(300):
        point.set_state(*np.split(batch.observation[index], 2))
        errors.append(abs(point.step(batch.action[index])[0] - batch.next_observation[index]).max())
    assert np.mean(np.array(errors) < 1e-3) > 0.9

    changes = {"prior_frame": "maze2d", "goal": settings.goal}
    acme_explore.import_data(path, changes, out=tmp_path, env=settings.env)
    assert load(tmp_path, task, prior_frame="maze2d").fingerprint() == prior.fingerprint()


def test_an_affine_frame_and_the_action_bounds_apply_to_stored_data(tmp_path):
    columns = {"observations": [[1, 2]] * 3, "actions": [[1.5], [9], [0]], "timeouts": [0, 0, 1]}
    path = write_hdf5(tmp_path / "a.h5", **columns)
    frame = Frame(observation_matrix=((10, 1),), observation_offset=(0.5,), action_matrix=((2,),))
    prior = load(path, ONE_VALUE_TASK, prior_frame=frame)
    assert all_rows(prior).observation.tolist() == [[12.5]] * 2
    assert all_rows(prior).action[:, 0].tolist() == approx([0.5, 1 - 1e-5])
    assert prior.shards[0].clipped == 1
    with pytest.raises(InputError, match="observation_matrix needs 2 values in each row"):
        load(path, ONE_VALUE_TASK, prior_frame=Frame(observation_matrix=((1,),)))


def test_an_action_range_maps_onto_the_environments_bounds(tmp_path):
    path = write_hdf5(tmp_path / "a.h5", **TWO_ROWS | {"actions": [[7.5], [0]]})
    assert all_rows(load(path, ONE_VALUE_TASK, prior_action_range=(0, 10))).action.tolist() == [
        [0.5]
    ]
    changes = {"prior_action_range": [0, [10]]}
    acme_explore.import_data(path, changes, out=tmp_path / "alone")
    changes["observation_keys"] = ["b"]
    acme_explore.import_data(path, changes, out=tmp_path / "fitted", env="toys:Awkward")
    actions = [read(tmp_path / name)[0].columns["action"][0] for name in ("alone", "fitted")]
    assert actions == [0.5, 3]
    with pytest.raises(InputError, match="low below high"):
        load(path, prior_action_range=(1, 1))


@pytest.fixture
def nested(tmp_path):
    def column(*values):
        return np.array([values] * 2, float)

    observation = {
        "arm/y": column(2, 3),
        "arm/x": column(1),
        "grip": column(4),
        "note": [b"a", b"b"],
    }
    columns = {f"observations/{key}": values for key, values in observation.items()}
    columns |= {"actions/turn": column(3), "actions/stop": column(0), "rewards": [5, 6]}
    return write_hdf5(tmp_path / "a.h5", **columns, timeouts=[0, 1])


def test_entries_are_renamed_chosen_and_flattened_as_the_environments_are(nested):
    task = load_task(TaskSettings(env="toys:Awkward"))
    right = {"prior_rename": {"arm": "a", "grip": "b"}, "prior_action_keys": ("turn",)}
    batch = all_rows(load(nested, task, **right))
    assert (batch.observation.tolist(), batch.action.tolist()) == ([[1, 2, 3, 4]], [[0.5]])
    reordered = load(nested, task, **right, prior_observation_keys=("b", "a"))
    assert all_rows(reordered).observation.tolist() == [[1, 2, 3, 4]]  # The names decide.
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
