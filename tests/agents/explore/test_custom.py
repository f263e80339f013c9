"""The examples of docs/extending.md, and the refusals of parts that cannot work."""

import dataclasses
import functools
import operator

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from corridor_parts import KEY, random_batch
from helpers import CORRIDOR, newest_checkpoint, summary, train_alone
from manual import python_module
from pytest import approx
from workbench import experiment_of

from acme_explore import parts
from acme_explore.config import sources
from acme_explore.errors import InputError
from acme_explore.runtime.configure import resolve


@pytest.fixture
def variants(tmp_path, monkeypatch):
    return python_module("extending.md", "variants", tmp_path, monkeypatch)


def built(settings=None, **own):
    experiment = experiment_of(CORRIDOR, **(settings or {}))
    return parts.explore_method(**own).build(experiment.config.agent, experiment.task)


@pytest.mark.runs
@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("own_bonus", ("bonus", "params", "mlp/~/linear_0")),
        ("own_reward_model", ("reward_model", "networks", "params", "mlp/~/linear_0")),
        ("own_critic", ("policy", "critics", "params", "gated_critic/linear")),
        ("own_optimizer", ("policy", "actor", "optimizer_state", "1")),
    ],
)
def test_each_example_learns_with_its_own_part(variants, tmp_path, name, path):
    run = train_alone(CORRIDOR, tmp_path / "run", method=f"variants:{name}")
    assert summary(run)["final_success"] == 1
    state = newest_checkpoint(run).states
    assert functools.reduce(operator.getitem, path, state)


def test_a_variant_takes_all_that_a_preset_gives_to_explore(variants):
    preset = sources.read_source("pointmaze-large")
    assert resolve(preset, {"method": "variants:own_bonus"}).agent == resolve(preset, {}).agent


def test_the_bonus_is_coeff_times_the_error_and_training_lowers_it():
    def error(batch):
        return (hk.get_parameter("guess", (), init=jnp.zeros) - 3) ** 2 + 0 * batch.action[:, 0]

    _, bonus = built(
        {"coeff": 2, "rnd_learning_rate": 0.25}, bonus=error, optimizer=optax.sgd
    ).labelers
    state, batch = bonus.init(KEY), random_batch(2, 5)
    assert bonus.label(bonus.weights(state), batch).reward == approx(np.full((2, 5), -1 + 2 * 9))
    state, _ = bonus.update(state, random_batch(1), KEY)
    assert bonus.label(bonus.weights(state), batch).reward == approx(np.full((2, 5), -1 + 2 * 2.25))


def test_a_labeler_class_takes_the_place_of_the_bonus():
    @dataclasses.dataclass(frozen=True)
    class Counts:
        settings: object
        layout: object

    (_, bonus) = built(bonus=Counts).prior.labelers
    assert isinstance(bonus, Counts) and bonus.layout.action_size == 1


def test_the_optimizer_trains_the_actor_and_the_critics_and_not_the_temperature():
    sac = built(optimizer=optax.set_to_zero()).rule
    before = sac.init(KEY)
    after, _ = jax.jit(sac.update)(before, random_batch(2, 32), KEY)
    for name in "actor", "critics":
        jax.tree.map(np.testing.assert_array_equal, getattr(before, name), getattr(after, name))
    assert after.log_temperature.params != before.log_temperature.params


def one_value(observation, action):
    return hk.Linear(1)(observation)


@pytest.mark.parametrize(
    ("settings", "own", "message"),
    [
        ({}, {"critic": lambda o, a: hk.Linear(3)(o)}, r"returns the shapes \[\(2, 3\)\]"),
        ({}, {"bonus": lambda batch: batch.observation.sum()}, r"shape \[B\]"),
        ({}, {"reward_model": lambda batch: batch.action}, "must return 2 array"),
        ({}, {"reward_model": lambda batch: (batch.reward + 1,) * 2}, "failed with TypeError"),
        ({}, {"optimizer": "adam"}, "must be an Optax optimiser"),
        ({"critic_dropout": 0.1}, {"critic": one_value}, "critic_dropout shapes the built-in"),
        ({"critic_weight_decay": 0.1}, {"optimizer": optax.sgd}, "critic_weight_decay is for"),
    ],
)
def test_a_part_that_cannot_work_is_refused(settings, own, message):
    with pytest.raises(InputError, match=message):
        built(settings, **own)
