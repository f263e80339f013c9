"""D4RL's and OGBench's mazes, against real data."""

import gymnasium
import h5py
import numpy as np
import pytest
from env_helpers import make_task, prior_transitions
from helpers import shared_file

from acme_explore.agents.core.acting import StochasticActorCore
from acme_explore.config.settings import TaskSettings
from acme_explore.envs.task import make_raw_env
from acme_explore.errors import InputError
from acme_explore.runtime.nodes.adder import ChunkAdder
from acme_explore.runtime.nodes.env_loop import GenericActor
from acme_explore.runtime.nodes.learner_stats import EpisodeStats

ANT_FILES = {"umaze": "umaze", "medium": "medium-diverse", "large": "large-play"}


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


def test_d4rls_data_lies_in_its_own_maze_and_ends_at_the_goal():
    medium = make_task("d4rl/antmaze-medium")
    batch = prior_transitions(medium, shared_file("d4rl/antmaze-medium-diverse-v0.hdf5"))
    assert batch.reward.sum() >= 2 and medium.min_reward == 0
    rewarded = batch.observation[batch.reward == 1, :2]
    assert np.linalg.norm(rewarded - medium.task_info.goal.usual_place, axis=1).max() < 0.75
    with pytest.raises(InputError, match="lie in the walls"):
        prior_transitions(
            make_task("d4rl/antmaze-umaze"), shared_file("d4rl/antmaze-large-play-v0.hdf5")
        )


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
    ant, chunks = make_task("d4rl/antmaze-umaze", max_episode_steps=3), []
    adder = ChunkAdder(3, chunks.append)
    GenericActor(
        ant.make_environment(), StochasticActorCore(8, 9), lambda: None, adder
    ).run_episode(0)
    observation = np.zeros_like(chunks[0].observation)
    observation[:, :2] = (0.1, 0.1), (1.9, 1.9), (2.1, 1.9), (0, 4)  # The last is in a wall.
    stats = EpisodeStats(ant.maze)
    stats.add(chunks[0]._replace(observation=observation))
    assert stats.at(3)["coverage"] == 2 / 28
