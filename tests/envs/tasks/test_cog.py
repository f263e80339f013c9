"""COG's shared PyBullet world and the rewards in its data, against the stand-in simulator."""

import contextlib
import dataclasses
import os
import signal

import numpy as np
import pytest
from data_helpers import all_rows, load

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.own_process import OwnProcess
from acme_explore.envs.task import load_task
from acme_explore.envs.task_info import TaskInfo
from acme_explore.envs.tasks.cog import Cog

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
        assert second._simulator._process.returncode == 0
        assert steps_taken(first) == 4
    with cog() as third:
        first.close()  # Closing twice must not disconnect the world of another environment.
        third.reset(seed=0)
        assert steps_taken(third) == 1 and not isinstance(third._simulator, OwnProcess)


def test_a_child_process_reports_errors_and_its_own_end():
    with pytest.raises(RuntimeError, match="ValueError: invalid literal"):
        OwnProcess(int, "one")
    with contextlib.closing(OwnProcess(list, [7])) as child:
        with pytest.raises(RuntimeError, match="IndexError"):
            child.call("pop", 5)
        os.kill(child._process.pid, signal.SIGTERM)
        assert child.call("pop") == 7
        child._process.kill()
        with pytest.raises(RuntimeError, match="has ended"):
            child.call("copy")


def paid_file(path):
    seen = [{"image": np.full((48, 48, 3), step, np.uint8)} for step in range(4)]
    taken = {"actions": [ACTION] * 3, "rewards": [0.0, 1.0, 1.0], "terminals": [False] * 3}
    np.save(path, [{"observations": seen[:-1], "next_observations": seen[1:], **taken}])
    return path


def test_the_oracle_is_not_paid_for_the_first_subtask(tmp_path):
    task = load_task(TaskSettings("cog/pickplace", pixels=True))
    subtask, whole = (paid_file(tmp_path / f"pickplace_{kind}.npy") for kind in ("prior", "task"))

    def rewards(path, task):
        return all_rows(load(path, task, labeled=True)).reward.tolist()

    # Any other task keeps the stored rewards. What it caches must not reach COG's tasks.
    assert rewards(subtask, dataclasses.replace(task, task_info=TaskInfo())) == [0, 1, 1]
    assert rewards(subtask, task) == [0, 0, 0]
    assert rewards(whole, task) == [0, 1, 1]
