"""Goal environments, the thin mazes and the model-based benchmark's runners."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from acme_explore.config.settings import PriorSettings, TaskSettings
from acme_explore.data.loading import load_prior
from acme_explore.envs.task import load_task
from acme_explore.envs.tasks.thin_maze import ThinPointMaze


def opened(env, **settings):
    environment = load_task(TaskSettings(env, **settings)).make_environment()
    environment.seed_next_reset(0)
    return environment, environment.reset().observation


@pytest.mark.parametrize(("name", "moves", "cells"), [("large", 22, 100), ("small", 15, 16)])
def test_the_goal_is_as_far_as_the_layout_says(name, moves, cells):
    task_info = load_task(TaskSettings(f"maze/thin-{name}")).task_info
    maze, route = task_info.goal.maze, [task_info.start]
    towards = maze.next_cells(task_info.goal.cell)
    while route[-1] != task_info.goal.cell:
        route.append(towards[route[-1]])
    assert (len(route) - 1, len(towards), maze.square_count) == (moves, cells, cells)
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


MOVES = st.sampled_from([0.0, 0.5, -0.5, 0.95, -0.95]) | st.floats(-0.95, 0.95)


@given(st.lists(st.tuples(MOVES, MOVES), min_size=30, max_size=60), st.integers(1, 9))
def test_the_point_never_passes_a_wall(moves, row):
    env = ThinPointMaze("large", (row, row), (10, 10))
    env._point = [row - 1.0] * 2
    for move in moves:
        cell = env.maze.cell_at(env.state())
        env.move(np.array(move))
        towards = env.maze.next_cells(env.maze.cell_at(env.state()))
        assert towards[towards[cell]] == env.maze.cell_at(env.state())


@pytest.mark.parametrize(
    ("env", "settings", "radius"),
    [
        ("FetchReach-v4", {}, 0.05),
        ("HandReach-v3", {}, 0.01),
        ("PointMaze_UMaze-v3", {}, 0.45),
        ("PointMaze_UMaze-v3", {"goal": (3, 1), "show_goal": True}, 0.45),
        ("d4rl/antmaze-umaze", {"show_goal": True}, 0.5),
        ("HandManipulateEgg-v1", {}, None),
    ],
)
def test_a_goal_environments_test_of_success_is_found(env, settings, radius):
    found = load_task(TaskSettings(env, **settings)).goal_criterion
    assert found.problem is None and found.radius == (radius and approx(radius, rel=1e-5))


def test_a_shown_goal_pays_and_does_not_end_the_episode():
    environment, first = opened("maze/thin-small", show_goal=True, goal=(1, 2), success_at="last")
    achieved, goal, state = first.reshape(3, 2)
    assert np.array_equal(achieved, state) and goal == approx([1, 0], abs=0.35)
    results = []
    for move in (goal - state) / 2, (goal - state) / 2, [0.9, 0]:
        timestep = environment.step(np.array(move) / 0.95)
        results.append((timestep.reward, environment.success, timestep.last()))
    assert results[1:] == [(0, True, False), (-1, False, False)]


def test_first_visit_done_ends_the_episode_at_the_goal():
    environment, first = opened("toys:Reach", first_visit_done=True)
    timesteps = [environment.step(first[2:4])]
    while not timesteps[-1].last():
        timesteps.append(environment.step(first[2:4]))
    assert len(timesteps) <= 4 and timesteps[-1].discount == 0 and environment.success


def test_an_achieved_goal_of_ones_own():
    environment, _ = opened("toys:Reach", achieved_goal="toys:mirrored")
    assert environment.step(np.ones(2)).observation[[0, 1, 4, 5]].tolist() == [
        -0.25,
        -0.25,
        0.25,
        0.25,
    ]


def test_goal_rollouts_see_the_state_then_the_goal_of_the_reset():
    environment, first = opened("toys:Reach", goal_rollouts=True, env_kwargs={"drift": 1})
    assert environment.step(np.ones(2)).observation.tolist() == [0.25, 0.25, *first[2:]]
    assert first[2:].all()


def test_discrete_data_becomes_one_hot():
    prior = load_prior(
        PriorSettings(prior="random", prior_steps=200),
        load_task(TaskSettings("toys:Grid")),
        labeled=False,
    )
    rows = prior.shards[0].transitions_at(np.arange(200))
    moves = np.array([(0.5, 0), (-0.5, 0), (0, 0.5), (0, -0.5), (0, 0)])
    assert rows.action @ moves == approx(
        (rows.next_observation - rows.observation)[:, :2], abs=1e-4
    )


@pytest.mark.parametrize(
    ("body", "size", "speed", "k", "height", "bonus"),
    [
        ("cheetah", 17, 8, 0, 0, 0),
        ("walker2d", 17, 8, 3, 1.3, 1),
        ("hopper", 11, 5, 3, 1.3, 1),
        ("ant", 27, 13, 3, 0.57, 1),
    ],
)
def test_runners_pay_for_the_state_before_the_step_and_end_by_time(
    body, size, speed, k, height, bonus
):
    environment, state = opened(f"mbbl/{body}", max_episode_steps=150)
    action = np.full(environment.spec.action_size, 0.8)
    for step in range(1, 151):
        timestep = environment.step(action)
        expected = state[speed] - k * (state[0] - height) ** 2 - 0.1 * action @ action + bonus
        assert timestep.reward == approx(expected, abs=1e-4)
        assert (timestep.last(), timestep.discount) == (step == 150, 1)
        state = timestep.observation
    assert len(state) == size
