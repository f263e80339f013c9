"""The built-in tasks: their simulators against real data, their rewards, and their scores."""

import sys

import gymnasium
import h5py
import numpy as np
import pytest
from data_helpers import all_rows
from gymnasium_robotics.envs.maze import maps
from helpers import shared_file
from pytest import approx

from acme_explore.agents.acting import StochasticActorCore
from acme_explore.config.settings import PriorSettings, TaskSettings
from acme_explore.data.loading import load_prior
from acme_explore.envs.maze import Maze
from acme_explore.envs.task import load_task, make_raw_env
from acme_explore.envs.tasks.goal_maze import standard_maze
from acme_explore.errors import InputError
from acme_explore.networks.numpy_policy import LOG_STD_RANGE
from acme_explore.runtime.nodes.adder import ChunkAdder
from acme_explore.runtime.nodes.env_loop import GenericActor, evaluate_policy
from acme_explore.runtime.nodes.learner_stats import EpisodeStats

ANT_FILES = {"umaze": "umaze", "medium": "medium-diverse", "large": "large-play"}


def task(env, **settings):
    return load_task(TaskSettings(env, **settings))


def prior_batch_size(task, path, labeled=True, **settings):
    return all_rows(load_prior(PriorSettings(prior=str(path), **settings), task, labeled=labeled))


def one_step_errors(body, path):
    """Returns each transition's largest error in any position, and in any velocity.

    Row t's `infos` hold the state that its action led to.
    """
    with h5py.File(path) as file:
        states = np.hstack([file["infos/qpos"], file["infos/qvel"]]).astype(float)
        observations, actions = file["observations"][:], file["actions"][:]
    follows = np.flatnonzero((states[:-1] == observations[1:]).all(axis=1))
    errors = []
    for row in follows:
        body.set_state(states[row, :15], states[row, 15:])
        body.do_simulation(actions[row + 1], body.frame_skip)
        errors.append(abs(body.state_vector() - states[row + 1]))
    return np.array(errors)[:, :15].max(axis=1), np.array(errors)[:, 15:].max(axis=1)


@pytest.mark.parametrize("layout", ANT_FILES)
def test_the_ant_replays_d4rls_transitions_and_gymnasiums_does_not(layout):
    path = shared_file(f"d4rl/antmaze-{ANT_FILES[layout]}-v0.hdf5")
    ours = one_step_errors(make_raw_env(TaskSettings(f"d4rl/antmaze-{layout}"))[0].body, path)
    theirs = one_step_errors(gymnasium.make("Ant-v5").unwrapped, path)
    figures = np.quantile([*ours, *theirs], [0.5, 0.99, 1], axis=1).T
    print(f"{layout}, {len(ours[0])} transitions; median, 99 %, largest:\n{figures.round(5)}")
    assert (figures[:2, 0] < [1e-3, 2e-2]).all() and figures[0, 1] < 1e-2
    assert (figures[2:, 0] > 50 * figures[:2, 0]).all()


def test_the_layouts_are_d4rls():
    for name, rows in (
        ("umaze", maps.U_MAZE),
        ("medium", maps.MEDIUM_MAZE),
        ("large", maps.LARGE_MAZE),
    ):
        assert standard_maze(name) == Maze.of(rows)


def test_d4rls_data_lies_in_its_own_maze_and_ends_at_the_goal():
    medium = task("d4rl/antmaze-medium")
    rows = prior_batch_size(medium, shared_file("d4rl/antmaze-medium-diverse-v0.hdf5"))
    assert rows.reward.sum() >= 2 and medium.min_reward == 0
    paid = rows.observation[rows.reward == 1, :2]
    assert np.linalg.norm(paid - medium.task_info.goal.usual_place, axis=1).max() < 0.75
    with pytest.raises(InputError, match="lie in the walls"):
        prior_batch_size(task("d4rl/antmaze-umaze"), shared_file("d4rl/antmaze-large-play-v0.hdf5"))


@pytest.mark.parametrize(
    ("name", "goal", "rewards"),
    [
        ("d4rl/antmaze-large", (32.75, 24.75), (0, 1)),
        ("ogbench/antmaze-large", (36, 24), (-1, 0)),
        ("ogbench/pointmaze-giant", (52, 36), (-1, 0)),
    ],
)
def test_mujoco_mazes_repeat_and_end_at_their_goal(name, goal, rewards):
    env, _ = make_raw_env(TaskSettings(name))
    starts = [env.reset(seed=seed)[0] for seed in (1, 2, 1)]
    assert np.array_equal(starts[0], starts[2]) and not np.array_equal(*starts[:2])
    assert abs(starts[0][:2]).max() <= 1 and tuple(env.goal.usual_place) == goal
    still = np.zeros(env.action_space.shape)
    assert env.step(still)[1:3] == (rewards[0], False)
    env.body.set_xy(env.goal_position)
    assert env.step(still)[1:] == (rewards[1], True, False, {"success": True})


def test_an_ants_coverage_counts_squares_of_two_metres():
    ant, chunks = task("d4rl/antmaze-umaze", max_episode_steps=3), []
    GenericActor(
        ant.make_environment(),
        StochasticActorCore(8, 9),
        lambda: None,
        ChunkAdder(3, chunks.append),
    ).run_episode(0)
    observation = np.zeros_like(chunks[0].observation)
    observation[:, :2] = (0.1, 0.1), (1.9, 1.9), (2.1, 1.9), (0, 4)  # The last is in a wall.
    tally = EpisodeStats(ant.maze)
    tally.add(chunks[0]._replace(observation=observation))
    assert tally.at(3)["coverage"] == 2 / 28


@pytest.mark.parametrize(("name", "steps"), [("pen", 100), ("door", 200), ("relocate", 200)])
def test_adroit_pays_minus_one_until_time_ends_it(name, steps):
    adroit = task(f"adroit/{name}")
    environment, rewards = adroit.make_environment(), []
    environment.seed_next_reset(0)
    step = environment.reset()
    while not step.last():
        step = environment.step(np.ones(adroit.spec.action_size))
        rewards.append(step.reward)
    assert (rewards, step.discount) == ([-1] * steps, 1)
    assert [adroit.task_info.score(r) for r in (-steps, -30, 0)] == approx(
        [0, (steps - 30) / steps, 1]
    )


@pytest.mark.parametrize(
    ("name", "file", "bonus"), [("pen", "pen-human-v0", 50), ("relocate", "relocate-human-v1", 10)]
)
def test_adroits_true_labels_agree_with_the_bonus_in_dense_data(name, file, bonus):
    path = shared_file(f"d4rl/{file}.hdf5")
    rows = prior_batch_size(task(f"adroit/{name}"), path)
    dense = prior_batch_size(task(f"AdroitHand{name.title()}-v1"), path).reward
    assert set(rows.reward) <= {-1, 0} and rows.mask.all()
    assert np.mean((rows.reward == 0) == (dense > bonus - 1)) > 0.98


def test_the_door_pays_for_exactly_the_steps_that_minari_calls_successes():
    folder = shared_file("minari/D4RL/door/human-v2")
    with h5py.File(folder / "data/main_data.hdf5") as file:
        successes = sum(episode["infos/success"][1:].sum() for episode in file.values())
    assert (prior_batch_size(task("adroit/door"), folder).reward == 0).sum() == successes > 0
    environment, _ = make_raw_env(TaskSettings("adroit/door"))
    environment.reset(seed=0)
    environment.unwrapped.data.qpos[environment.unwrapped.door_hinge_addrs] = 1.5
    assert environment.step(np.zeros(28))[1:3] == (0, False)


def test_prior_first_keeps_the_first_episodes():
    door, path = task("adroit/door"), shared_file("dapg/door-v0_demos.pickle")
    first, every = prior_batch_size(door, path, prior_first=0.2), prior_batch_size(door, path)
    assert 5 * 222 <= len(first.action) <= 5 * 299
    np.testing.assert_array_equal(first.action, every.action[: len(first.action)])


@pytest.mark.parametrize(
    ("name", "steps"), [("pickplace", 40), ("closed-drawer", 50), ("blocked-drawer", 80)]
)
def test_cog_gives_bytes_and_scores_the_share_of_paid_steps(name, steps):
    environment = task(f"cog/{name}", pixels=True).make_environment()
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
        task("cog/pickplace", pixels=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env": "d4rl/antmaze-lrage"}, "Did you mean 'd4rl/antmaze-large'"),
        ({"env": "adroit/door", "goal": (1, 1)}, "no maze"),
        ({"env": "maze/car-medium", "goal": (0, 0)}, "not an open cell"),
        ({"env": "maze/car-medium", "env_kwargs": {"wheels": 3}}, "env_kwargs"),
    ],
)
def test_mistakes_about_built_in_tasks_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        task(**settings)


def test_the_car_turns_only_as_it_rolls_and_stops_at_a_wall():
    car, _ = make_raw_env(TaskSettings("maze/car-medium"))
    start, _ = car.reset(seed=0)
    assert car.step(np.array([0.0, 1.0]))[0][:5] == approx(start[:5])
    states = np.array([car.step(np.array([1.0, 0.0]))[0] for _ in range(60)])
    assert states[:, 4].max() > 0.4 and states[-1, 4] == 0
    assert car.maze.is_open(states[:, :2]).all()


@pytest.mark.parametrize("env", ["maze/car-medium", "maze/pixels-umaze"])
def test_waypoints_know_nothing_of_the_goal(env):
    tasks = [task(env, goal=goal, pixels="pixels" in env) for goal in (None, (1, 2))]
    one, other = (prior_batch_size(each, "waypoints", False, prior_steps=3000) for each in tasks)
    np.testing.assert_array_equal(one.observation, other.observation)
    assert np.isnan(one.reward).all()
    labeled = prior_batch_size(tasks[1], "waypoints", prior_steps=3000)
    assert 0 < labeled.mask.mean() < 1 and np.array_equal(labeled.reward, -labeled.mask)


def test_repeated_actions_add_up_rewards_and_stop_at_the_episodes_end():
    environment = task("toys:Corridor", action_repeat=3, max_episode_steps=7).make_environment()
    for action, expected in (1, [(-3, 1), (0, 0)]), (-1, [(-3, 1), (-3, 1), (-1, 1)]):
        environment.reset()
        steps = [environment.step(np.array([action])) for _ in expected]
        assert [(step.reward, step.discount) for step in steps] == expected
        assert steps[-1].last() and environment.success == (action == 1)
    assert task("maze/car-medium", action_repeat=3).min_reward == -3
