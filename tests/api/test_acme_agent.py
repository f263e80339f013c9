"""ExPLORe's actor, learner and adder in a user's own Acme loop."""

import acme
import pytest
from acme.utils import loggers
from helpers import CORRIDOR, IMITATE, REACH, WINDOWS, same_bits
from manual import python_module

import acme_explore


def run_episodes(learner, environment, count):
    actor = acme_explore.make_actor(learner, adder=acme_explore.make_adder(learner))
    loop = acme.EnvironmentLoop(environment, actor, logger=loggers.NoOpLogger())
    for _ in range(count):
        loop.run_episode()
        learner.step()


@pytest.mark.parametrize("source", [CORRIDOR, pytest.param(WINDOWS, marks=pytest.mark.slow)])
def test_the_manuals_loop_learns_the_corridor(tmp_path, monkeypatch, source):
    example = python_module("extending.md", "variants", tmp_path, monkeypatch)
    assert example.train_in_a_loop(source, episodes=0) == -20
    assert example.train_in_a_loop(source, episodes=80) > -10


def test_the_parts_are_acmes_and_the_learner_logs_saves_and_restores():
    logger, environment = loggers.InMemoryLogger(), acme_explore.make_environment(CORRIDOR)
    learner = acme_explore.make_learner(CORRIDOR, logger=logger)
    assert isinstance(learner, acme.Learner)
    assert isinstance(acme_explore.make_actor(learner), acme.Actor)
    assert isinstance(acme_explore.make_adder(learner), acme.adders.Adder)
    run_episodes(learner, environment, 25)
    assert logger.data[0].keys() >= {"critic_loss", "reward_loss", "rnd_loss"}
    assert learner.save()["states"]["policy"].critic_updates == 2 * (learner.steps - 200)

    other = acme_explore.make_learner(CORRIDOR)
    other.restore(learner.save())
    for each in learner, other:
        adder, step = acme_explore.make_adder(each), acme_explore.make_environment(CORRIDOR)
        adder.add_first(timestep := step.reset())
        while not timestep.last():
            adder.add([1.0], timestep := step.step(step.action_spec().maximum.reshape(1)), ())
        each.step()
    assert same_bits(other.save()["states"], learner.save()["states"])


@pytest.mark.parametrize("source", [REACH, IMITATE])
def test_methods_that_need_the_whole_runtime_are_refused(source):
    with pytest.raises(acme_explore.InputError, match="Use `train`"):
        acme_explore.make_learner(source)


def test_an_environment_with_other_observations_is_refused():
    learner = acme_explore.make_learner(CORRIDOR, {"method": "online"})
    with pytest.raises(acme_explore.InputError, match=r"shape \(3,\)"):
        run_episodes(learner, acme_explore.make_environment("pendulum"), 1)
