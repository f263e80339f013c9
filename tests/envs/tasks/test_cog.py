"""COG's tasks, against the stand-in simulator."""

import contextlib
import dataclasses
import sys

import numpy as np
import pytest
from data_helpers import all_rows, load
from env_helpers import make_task
from pytest import approx

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.own_process import OwnProcess
from acme_explore.envs.task import load_task
from acme_explore.envs.task_info import TaskInfo
from acme_explore.envs.tasks.cog import Cog
from acme_explore.errors import InputError
from acme_explore.networks.numpy_policy import LOG_STD_RANGE
from acme_explore.runtime.nodes.env_loop import evaluate_policy

ACTION = np.zeros(8, np.float32)


def cog():
    return contextlib.closing(Cog("PickTray", 40))


def steps_taken(env):
    return env.step(ACTION)[0]["image"][0, 0, 0]


def test_open_environments_do_not_share_a_world():
    with cog() as first:
        start = first.reset(seed=3)[0]["image"]
        assert [steps_taken(first), steps_taken(first)] == [1, 2]
        with cog() as second:
            np.testing.assert_array_equal(second.reset(seed=3)[0]["image"], start)
            assert [steps_taken(first), steps_taken(second)] == [3, 1]
            assert second.action_space == first.action_space
        assert second._world._simulator._process.returncode == 0
        assert steps_taken(first) == 4
    with cog() as third:
        first.close()  # Closing twice must not disconnect the world of another environment.
        third.reset(seed=0)
        assert steps_taken(third) == 1 and not isinstance(third._world._simulator, OwnProcess)


def rewarded_file(path):
    images = [{"image": np.full((48, 48, 3), step, np.uint8)} for step in range(4)]
    taken = {"actions": [ACTION] * 3, "rewards": [0.0, 1.0, 1.0], "terminals": [False] * 3}
    np.save(path, [{"observations": images[:-1], "next_observations": images[1:], **taken}])
    return path


def test_the_oracle_gets_no_reward_for_the_first_subtask(tmp_path):
    task = load_task(TaskSettings("cog/pickplace", pixels=True))
    subtask, whole = (
        rewarded_file(tmp_path / f"pickplace_{kind}.npy") for kind in ("prior", "task")
    )

    def rewards(path, task):
        return all_rows(load(path, task, labeled=True)).reward.tolist()

    # Any other task keeps the stored rewards. What it caches must not reach COG's tasks.
    assert rewards(subtask, dataclasses.replace(task, task_info=TaskInfo())) == [0, 1, 1]
    assert rewards(subtask, task) == [0, 0, 0]
    assert rewards(whole, task) == [0, 1, 1]


@pytest.mark.parametrize(
    ("name", "steps"), [("pickplace", 40), ("closed-drawer", 50), ("blocked-drawer", 80)]
)
def test_cog_gives_bytes_and_scores_the_fraction_of_rewarded_steps(name, steps):
    environment = make_task(f"cog/{name}", pixels=True).make_environment()
    weights = {
        "layer_0": {"w": np.zeros((48 * 48 * 3, 16), "f"), "b": np.full(16, LOG_STD_RANGE[0], "f")}
    }
    with environment:
        result = evaluate_policy(environment, weights, episodes=1, seed=0)
    assert (result["episode_length"], result["success"]) == (steps, 1)
    assert result["score"] == approx((steps - 10) / steps)
    image = environment.raw_observation["image"]
    assert (image.dtype, image.shape, image[0, 0, 0]) == (np.uint8, (48, 48, 3), steps)


def test_cog_says_where_its_simulator_is(monkeypatch):
    monkeypatch.setitem(sys.modules, "roboverse", None)
    with pytest.raises(InputError, match=r"not on PyPI.*github\.com/avisingh599/roboverse"):
        make_task("cog/pickplace", pixels=True)
