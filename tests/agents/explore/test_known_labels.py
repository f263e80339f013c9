"""The reward model's use of labeled prior data."""

import jax
import numpy as np
import pytest
import robots
from helpers import CORRIDOR, ENSEMBLE, WINDOWS, rows, summary, train_alone
from workbench import experiment_of

from acme_explore.agents.explore.known_labels import PartlyLabeledSampler, UnlabeledAsFailures
from acme_explore.errors import InputError
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import ReplayBuffer, TransitionLayout
from acme_explore.replay.samplers import Inputs, UniformSampler
from acme_explore.runtime.storage.bundle import LABELS, read_samples

LAYOUT = TransitionLayout(1, 1)


def view_of(rewards):
    buffer, column = ReplayBuffer(LAYOUT, len(rewards)), np.array(rewards, np.float32)
    buffer.add(Batch(column[:, None], column[:, None], column, column, column[:, None]))
    return buffer.view


@pytest.mark.parametrize(("labeled", "expected"), [(2, 8), (100, 16), (3000, 32)])
def test_labeled_transitions_take_their_share_from_an_eighth_to_a_half(labeled, expected):
    inputs = Inputs(view_of([0] * 300), labeled=view_of([1] * (labeled - 1) + [2]))
    sampler = PartlyLabeledSampler(UniformSampler(LAYOUT, 2, 64))
    batch = sampler(inputs.online, 0, jax.random.key(0), inputs)
    assert (batch.reward > 0).tolist() == [[False] * (64 - expected) + [True] * expected] * 2
    assert (batch.observation[..., 0] == batch.reward).all()
    assert labeled > 100 or (batch.reward[:, -2:] == 2).all()


@pytest.mark.parametrize(("stored", "reward", "mask"), [(np.nan, -3, 1), (0, 0, 0)])
def test_an_eighth_more_are_prior_transitions_that_fail_unless_known(stored, reward, mask):
    inputs = Inputs(view_of([7] * 10), view_of([stored] * 10))
    sampler = UnlabeledAsFailures(UniformSampler(LAYOUT, 1, 16), failure_reward=-3)
    batch = sampler(inputs.online, 0, jax.random.key(0), inputs)
    assert batch.reward[0].tolist() == [7] * 16 + [reward] * 2 and batch.mask[0, -1] == mask


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"method": "oracle"}, "such as explore"),
        ({"method": "explore_bco"}, "such as explore"),
        ({"labelers": "nodes"}, "labelers=learner"),
    ],
)
def test_methods_that_cannot_use_labels_are_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        _ = experiment_of(CORRIDOR, prior_labels="rewards", **overrides).agent_spec


def test_skills_cannot_use_the_labels_of_single_steps():
    with pytest.raises(InputError, match="such as explore"):
        _ = experiment_of(WINDOWS, prior_labels="rewards").agent_spec


@pytest.mark.parametrize("method", ["explore", "min_reward", "sunrise_explore"])
def test_the_builder_shows_the_labels_to_the_critics_and_the_reward_model(method):
    labels = {"prior_labels": "flags", "prior_success_rewards": [-1, 2], "labelers": "learner"}
    source = ENSEMBLE if "sunrise" in method else CORRIDOR
    own = {"method": method, "start_training": 7, "labeler_start": 99, "batch_size": 32}
    agent_spec = experiment_of(source, **own, **labels).agent_spec
    inputs = Inputs(view_of([0] * 300), view_of([np.nan] * 300), labeled=view_of([2]))
    model, key = agent_spec.prior.labelers[0], jax.random.key(0)
    assert model.start_step == 7
    seen = model.sampler(inputs.online, 0, key, inputs).reward[0]
    assert seen.tolist() == [0] * 28 + [2] * 4 + [-1] * 4
    assert (agent_spec.prior.sampler(inputs.prior, 0, key, inputs).reward[0] == 2).sum() == 2


def test_the_reward_model_knows_the_goal_before_the_agent_has_been_there(tmp_path):
    episodes = robots.corridor_episodes(30, drift=0.2)
    prior = robots.write_episodes(tmp_path / "logs.npy", episodes, "success")
    settings = {"prior": prior, "prior_labels": "flags", "prior_success_rewards": [-1, 0]}
    # Episodes of three steps cannot reach the goal, and without labels no labeler would start.
    run = train_alone(
        CORRIDOR, tmp_path / "run", max_episode_steps=3, labeler_start=10_000, coeff=0, **settings
    )
    assert summary(run)["first_success_step"] is None
    assert "reward_loss" in rows(run, "learner")[2]
    predicted = read_samples(run, LABELS)[600]["episode_reward"]
    assert predicted.max() > -0.4 and predicted[0] < -0.9


@pytest.mark.runs
def test_sunrise_trains_on_known_labels(tmp_path):
    labels = {"prior_labels": "flags", "prior_success_rewards": [-1, 0]}
    own = {"method": "sunrise_explore", "start_training": 20, "max_steps": 40}
    run = train_alone(ENSEMBLE, tmp_path, **own, **labels)
    assert rows(run, "learner")[-1]["reward_loss"] > 0
