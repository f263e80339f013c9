import numpy as np
from pytest import approx

from acme_explore.envs.maze import Maze
from acme_explore.envs.task_info import Goal, TaskInfo
from acme_explore.report.diagnosis import Diagnosis
from acme_explore.report.page import maps
from acme_explore.report.page.records import Record
from acme_explore.runtime.storage.bundle import LABELS, read_samples


def test_a_run_records_its_labels_along_the_episode_that_reaches_the_goal(finished_run):
    samples = read_samples(finished_run, LABELS)
    assert list(samples) == [0, 200, 400, 600]
    assert samples[600]["bonus"].mean() < samples[0]["bonus"].mean() / 2
    assert samples[600]["episode_reward"].max() == approx(samples[600]["reward"].max(), abs=1e-5)
    assert samples[600]["episode_reward"][0] == approx(-1, abs=0.2)


def test_a_map_states_the_range_of_its_rewards_and_not_of_its_colours():
    maze = Maze(((False, False),))
    sample = {"position": np.array([maze.centre((0, 0)), maze.centre((0, 1))])}
    sample |= {"reward": np.array([-1.0, -1.0]), "bonus": np.array([0.0, 0.05])}
    diagnosis = Diagnosis({}, [{"source": "learner", "env_steps": 80}])
    task_info = TaskInfo.of_maze((0, 0), Goal(maze, (0, 1), 0.5))
    run = Record("", "finished", diagnosis, lambda: task_info, label_samples=lambda: {80: sample})
    texts = [text.get_text() for text in maps.on_the_maze("", run).axes[0].texts]
    numbers = [text[1:] for text in texts if text.startswith("\N{MINUS SIGN}")]
    assert numbers == ["1.00", "1.00", "1.00", "0.950"]


def test_a_planner_s_search_and_route_are_drawn_on_the_maze():
    maze = Maze(((False,) * 3,) * 2)
    states = np.array([maze.centre((0, column)) for column in range(3)])
    sample = {"states": states, "visits": np.array([4, 0, 0]), "route": states[:2]}
    embeddings = {40: sample | {"route": states[:0]}, 80: sample, 120: sample}
    diagnosis = Diagnosis({}, [{"source": "learner", "env_steps": 80}])
    task_info = TaskInfo.of_maze((0, 0), Goal(maze, (0, 1), 0.5))
    run = Record("", "finished", diagnosis, lambda: task_info, embeddings=lambda: embeddings)
    *_, last = shown = [axes for axes in maps.search_over_time("", run).axes if axes.get_visible()]
    assert (len(shown), last.get_title()) == (2, "Step 80: 33% searched")
    unsearched, searched = (each.get_offsets().tolist() for each in last.collections[-2:])
    assert (unsearched, searched) == ([[1.5, 0.5], [2.5, 0.5]], [[0.5, 0.5]])
    assert last.lines[1].get_xydata().tolist() == [[0.5, 0.5], [1.5, 0.5]]
    assert maps.goals_over_time("", run) is None
