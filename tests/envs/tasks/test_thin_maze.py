import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.task import load_task
from acme_explore.envs.tasks.numpy_mazes import ThinPointMaze

MOVES = st.sampled_from([0.0, 0.5, -0.5, 0.95, -0.95]) | st.floats(-0.95, 0.95)


@pytest.mark.parametrize(("name", "moves", "cells"), [("large", 22, 100), ("small", 15, 16)])
def test_the_goal_is_as_far_as_the_layout_says(name, moves, cells):
    task_info = load_task(TaskSettings(f"maze/thin-{name}")).task_info
    maze, route = task_info.goal.maze, [task_info.start]
    next_cell = maze.next_cells(task_info.goal.cell)
    while route[-1] != task_info.goal.cell:
        route.append(next_cell[route[-1]])
    assert (len(route) - 1, len(next_cell), maze.square_count) == (moves, cells, cells)
    assert maze.centre(task_info.start).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("start", "move", "end"),
    [
        ((0, 0), (0.9, 0.2), (0.9, 0.2)),
        ((0, 0), (0.3, 0.9), (0.3, 0.499)),
        ((0, 0), (-0.9, -0.9), (-0.499, -0.499)),
        ((2.4, 0), (0.5, 0.9), (2.9, 0.9)),
        ((2, 0.4), (0.9, 0.5), (2.9, 0.499)),
    ],
)
def test_the_point_slides_along_walls(start, move, end):
    env = ThinPointMaze("small", (1, 1), (4, 1))
    env._point = list(start)
    env.move(np.array(move))
    assert env.state() == approx(end, abs=1e-6)


@given(st.lists(st.tuples(MOVES, MOVES), min_size=30, max_size=60), st.integers(1, 9))
def test_the_point_never_passes_a_wall(moves, row):
    env = ThinPointMaze("large", (row, row), (10, 10))
    env._point = [row - 1.0] * 2
    for move in moves:
        cell = env.maze.cell_at(env.state())
        env.move(np.array(move))
        next_cell = env.maze.next_cells(env.maze.cell_at(env.state()))
        assert next_cell[next_cell[cell]] == env.maze.cell_at(env.state())


@pytest.mark.parametrize("name", ["small", "large"])
def test_no_goal_can_be_reached_from_behind_a_wall(name):
    goal = load_task(TaskSettings(f"maze/thin-{name}")).task_info.goal
    rng = np.random.default_rng(0)
    offsets = np.array([goal.place(rng) for _ in range(1000)]) - goal.maze.centre(goal.cell)
    assert 0.49 < abs(offsets).max() + goal.radius <= 0.5
