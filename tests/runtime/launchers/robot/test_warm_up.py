"""The limits and the clone that a robot takes from its data."""

import numpy as np
import pytest
import robots
from helpers import CORRIDOR, IMITATE, STUDIO
from workbench import Workbench, experiment_of

from acme_explore import InputError
from acme_explore.agents.core.acting import StochasticActorCore
from acme_explore.agents.supe.acting import SkillActorCore
from acme_explore.data.episode import Episode
from acme_explore.data.prior import Prior, read_shard, write_shard
from acme_explore.runtime.launchers.robot.warm_up import CLONE, WarmUpActorCore, clone_of
from acme_explore.runtime.nodes.adder import ChunkAdder
from acme_explore.runtime.nodes.env_loop import GenericActor
from acme_explore.runtime.robot_limits import with_limits
from acme_explore.runtime.robot_recordings import Recordings, find_recordings

ARM = {"env": "robots:Arm", "max_episode_steps": 100}
HZ = {"control_hz": 10_000}


def recordings_of(folder, experiment, episodes):
    def converted(episode):
        actions = experiment.task.spec.from_env_actions(episode["actions"])
        padded = np.concatenate([actions, actions[:1]])
        return Episode({"observation": episode["observations"], "action": padded})

    write_shard(folder, map(converted, episodes))
    return find_recordings(experiment, Prior((read_shard(folder),)))


def play(experiment, acting, weights, seed=0):
    """Returns an episode's observations, and the actions that were stored, in their own units."""
    chunks = []
    with experiment.task.make_environment() as environment:
        actor = GenericActor(environment, acting, lambda: None, ChunkAdder(1000, chunks.append))
        actor.weights = weights
        actor.run_episode(seed)
    return chunks[0].observation[:-1], experiment.task.spec.to_env_action(chunks[0].action[:-1])


def test_targets_stay_as_near_to_the_pose_as_in_the_data_from_the_first_step(tmp_path):
    experiment, episodes = experiment_of(CORRIDOR, **ARM, **HZ), robots.arm_episodes()
    episodes[3]["actions"][50, 0] = 170  # A glitch.
    experiment, (note,) = with_limits(experiment, recordings_of(tmp_path, experiment, episodes), ())
    limits = experiment.limits
    assert limits["pose_columns"][:2].tolist() == [1, 2] and "within [4, 4, inf]" in note
    assert (limits["change"][:2] < 4).all() and limits["change"][2] == pytest.approx(1, abs=1e-4)
    for seed in range(5):
        seen, sent = play(
            experiment, StochasticActorCore(3, 1), {"policy": {"limits": limits}}, seed
        )
        assert abs(sent[0, :2] - seen[0, 1:]).max() == pytest.approx(4, abs=1e-3)
        assert abs(sent[:, :2] - seen[:, 1:]).max() < 4.001 and sent[0, 2] < 1e-4
        assert (abs(np.diff(sent, axis=0)) < limits["change"] + 1e-3).all()


@pytest.mark.parametrize(("scale", "offset"), [(np.pi / 180, 0), (-0.25, 100)])
def test_a_target_starts_at_a_pose_that_is_observed_in_other_units(tmp_path, scale, offset):
    units = {"env_kwargs": {"scale": scale, "offset": offset}}
    experiment = experiment_of(CORRIDOR, **ARM, **HZ, **units)
    episodes = robots.arm_episodes(steps=40, **units["env_kwargs"])
    limits = with_limits(experiment, recordings_of(tmp_path, experiment, episodes), ())[0].limits
    seen, sent = play(experiment, StochasticActorCore(3, 1), {"policy": {"limits": limits}})
    assert abs(sent[:, :2] - (seen[:, 1:] - offset) / scale).max() == pytest.approx(4, abs=0.01)


def test_a_velocity_that_depends_on_the_pose_is_no_target(tmp_path):
    experiment, rng = experiment_of(CORRIDOR, **HZ), np.random.default_rng(0)
    places = rng.uniform(-1, 1, (50, 1, 1)) * 0.8 ** np.arange(11)[:, None]
    episodes = [{"observations": each, "actions": np.diff(each, axis=0) * 4} for each in places]
    for each in episodes:
        each["actions"] += rng.normal(0, 0.01, (10, 1))
    limits = with_limits(experiment, recordings_of(tmp_path, experiment, episodes), ())[0].limits
    assert "pose_columns" not in limits


def test_without_data_a_target_starts_at_the_pose_of_its_name_or_is_refused():
    settings = ARM | HZ | {"method": "online", "max_action_change": 3.0}
    with pytest.raises(InputError, match=r"bounds of an observed value.*action_names"):
        with_limits(experiment_of(CORRIDOR, **settings), None, ())
    experiment = experiment_of(CORRIDOR, **settings, env_kwargs={"has_names": True})
    limits = with_limits(experiment, None, ())[0].limits
    seen, sent = play(experiment, StochasticActorCore(3, 1), {"policy": {"limits": limits}})
    assert abs(seen[0, 1:]).max() > 20 and abs(sent[:, :2] - seen[:, 1:]).max() < 3.001


def test_an_earlier_runs_random_steps_set_no_limit(tmp_path):
    experiment = experiment_of(CORRIDOR, **HZ, prior=None)
    earlier = recordings_of(tmp_path, experiment, robots.corridor_episodes(5))
    with pytest.raises(InputError, match="would explore at random"):
        with_limits(experiment, earlier, ())


def test_discrete_actions_are_random_only_if_asked_for():
    experiment = experiment_of(IMITATE, env="CartPole-v1", env_kwargs={}, method="bc", **HZ)
    with pytest.raises(InputError, match="discrete actions have no limits"):
        with_limits(experiment, None, ())
    assert with_limits(experiment, None, ["start_training"])[0].limits is None


def test_data_whose_actions_never_change_is_refused(tmp_path):
    experiment = experiment_of(CORRIDOR, **HZ)
    recordings = recordings_of(tmp_path, experiment, robots.corridor_episodes(5, drift=2))
    with pytest.raises(InputError, match="No action changes"):
        with_limits(experiment, recordings, ())


@pytest.mark.parametrize(("stated", "largest"), [(None, 0.1), (0.5, 0.5)])
def test_velocities_stay_as_small_as_in_the_data_unless_the_user_allows_more(
    tmp_path, stated, largest
):
    experiment = experiment_of(CORRIDOR, **HZ, max_action_change=stated)
    episodes = [e | {"actions": e["actions"] / 10} for e in robots.corridor_episodes(50)]
    limits = with_limits(experiment, recordings_of(tmp_path, experiment, episodes), ())[0].limits
    _, sent = play(experiment, StochasticActorCore(1, 1), {"policy": {"limits": limits}})
    assert abs(sent).max() == pytest.approx(largest, rel=0.03) and "pose_columns" not in limits


def test_without_data_a_robot_explores_only_if_asked_to_and_then_slowly():
    experiment = experiment_of(CORRIDOR, method="online", control_hz=20)
    with pytest.raises(InputError, match="set max_action_change"):
        with_limits(experiment, None, ())
    assert with_limits(experiment, None, ["start_training"])[0].limits["change"] == [2 / 40]
    stated = experiment_of(CORRIDOR, method="online", control_hz=20, max_action_change=0.3)
    assert with_limits(stated, None, ())[0].limits["change"] == [0.3]


@pytest.mark.parametrize(
    ("then", "policy"),
    [(StochasticActorCore(1, 50), {}), (SkillActorCore(1, 50), {"horizon": 2})],
)
def test_warm_up_goes_where_the_data_goes(tmp_path, then, policy):
    experiment = experiment_of(CORRIDOR, **HZ)
    episodes = robots.corridor_episodes(30, drift=1.0)
    spec, recordings = experiment.task.spec, recordings_of(tmp_path, experiment, episodes)
    weights = {"policy": policy, CLONE: clone_of(recordings)}
    recorded = np.concatenate([episode["actions"] for episode in episodes])
    for seed in range(5):
        _, sent = play(experiment, WarmUpActorCore(then, 50, spec), weights, seed)
        assert len(sent) < 12 and abs(sent - recorded.T).min(axis=1).max() < 1e-4
    _, afterwards = play(experiment, WarmUpActorCore(then, 0, spec), weights)
    assert afterwards.min() < 0 <= recorded.min()


def test_the_clone_reads_images():
    bench = Workbench(STUDIO)
    spec, (shard,) = bench.experiment.task.spec, bench.prior.shards
    weights = {"policy": {}, CLONE: clone_of(Recordings([shard], spec))}
    acting = WarmUpActorCore(StochasticActorCore(1, 50), 50, spec)
    first = shard.transitions_at(np.arange(1)).observation[0]
    assert acting.begin_episode(np.random.default_rng(0))(weights, 0, first) in shard.actions
