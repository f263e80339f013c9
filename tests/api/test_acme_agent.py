"""ExPLORe's actor, learner and adder in a user's own Acme loop."""

import acme
import pytest
import robots
from acme.utils import loggers
from helpers import (
    CHAIN,
    CORRIDOR,
    IMITATE,
    REACH,
    WINDOWS,
    newest_checkpoint,
    same_bits,
    train_alone,
)
from manual import python_module

import acme_explore
from acme_explore.runtime.storage.chunk_log import read_chunks

SCOUT = {"method": "scout", "hidden_dims": [16], "clone_steps": 300}
LABELED = {"prior_labels": "flags", "prior_success_rewards": [-1, 0]}


def run_episodes(learner, environment, count):
    actor = acme_explore.make_actor(learner, adder=acme_explore.make_adder(learner))
    loop = acme.EnvironmentLoop(environment, actor, logger=loggers.NoOpLogger())
    for _ in range(count):
        loop.run_episode()
        learner.step()


@pytest.mark.parametrize(
    "source",
    [pytest.param(CORRIDOR, marks=pytest.mark.runs), pytest.param(WINDOWS, marks=pytest.mark.slow)],
)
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


@pytest.mark.runs
@pytest.mark.parametrize("method", [LABELED, SCOUT], ids=["known labels", "an episode observer"])
def test_from_the_same_steps_it_learns_what_train_does(tmp_path, method):
    episodes = robots.corridor_episodes(30, drift=0.2)
    prior = robots.write_episodes(tmp_path / "logs.npy", episodes, "success")
    settings = method | {"prior": prior, "max_steps": 300}
    run = train_alone(CORRIDOR, tmp_path / "run", **settings, eval_episodes=0)
    checkpoint, learner = newest_checkpoint(run), acme_explore.make_learner(CORRIDOR, settings)
    untrained = learner.save()
    run_episodes(learner, acme_explore.make_environment(CORRIDOR, settings), 3)
    assert learner.steps > 0

    learner.restore(untrained)  # Its replay and its observer must forget those episodes.
    for chunk in read_chunks(run, checkpoint.log_position):
        learner.add(chunk)
        learner.step()
    assert learner.steps == 300
    assert same_bits(learner.get_variables(["policy"])[0], checkpoint.policy)


def test_a_goal_method_stores_the_goals_that_its_actor_pursued():
    learner = acme_explore.make_learner(REACH)
    run_episodes(learner, acme_explore.make_environment(REACH), 2)
    chunks = learner.save()["chunks"]
    assert learner.steps == sum(len(chunk.note) - 1 for chunk in chunks) > 0


@pytest.mark.parametrize(
    ("source", "overrides", "reason"),
    [
        (IMITATE, {"method": "ppo"}, "collects its own rollouts"),
        (IMITATE, {"method": "bc"}, "takes no step"),
        (CHAIN, {}, "how each episode starts"),
        (REACH, {"method": "mega", "go_reset_percent": 0.1}, "ends episodes early"),
    ],
)
def test_a_method_that_must_control_its_environments_is_refused(source, overrides, reason):
    with pytest.raises(acme_explore.InputError, match=f"{reason}.*Use `train`"):
        acme_explore.make_learner(source, overrides)


def test_an_environment_with_other_observations_is_refused():
    learner = acme_explore.make_learner(CORRIDOR, {"method": "online"})
    with pytest.raises(acme_explore.InputError, match=r"shape \(3,\)"):
        run_episodes(learner, acme_explore.make_environment("pendulum"), 1)
