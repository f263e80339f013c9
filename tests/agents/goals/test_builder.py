"""Hindsight, acting and the observer, joined as a run joins them; and that every option counts."""

import dataclasses
import functools
import json

import jax
import numpy as np
import pytest
from helpers import REACH, shared_file, write_hdf5
from pytest import approx
from workbench import Workbench, experiment_of

from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.goals.densities import flow_log_density, rnd_log_density
from acme_explore.errors import InputError
from acme_explore.replay.batch import Batch
from acme_explore.replay.chunks import Chunk

# Columns of an observation; and of a drawn one, which is the state and then the goal.
ACHIEVED, DESIRED, STATE, GOAL = slice(0, 2), slice(2, 4), slice(0, 2), slice(2, 4)
RAW = {"normalizer": False, "batch_size": 2000}


def bench(**overrides):
    return Workbench(REACH, **{"layers": [4], "max_episode_steps": 10, **overrides})


def chunk(episode, offset, places, ends):
    """A walk along x. The task's goal is (-1, 0) and the pursued one (-2, 0), in units of 1/100."""
    steps = len(places)
    observation = np.array([[x, 0, -1, 0, x, 0] for x in places], np.float32) / 100
    last = (np.arange(steps) == steps - 1) & ends
    zeros, note = np.zeros(steps, np.float32), np.tile(np.float32([-0.02, 0, 0]), (steps, 1))
    flags = offset + np.arange(steps) == 0, last, last
    columns = observation, np.zeros((steps, 2), np.float32), zeros, zeros, *flags, zeros
    return Chunk(*columns, episode=episode, offset=offset, version=0, note=note)


def drawn_pairs(parts, **arguments):
    """Returns each drawn row's place after its step, and its goal."""
    rows = parts.draw(**arguments).next_observation
    return np.rint(100 * rows[:, 0]), np.rint(100 * rows[:, 2])


@pytest.mark.parametrize("capacity", [100, 7, 4, 2])
def test_future_goals_are_from_later_in_the_same_episode_also_after_eviction(capacity):
    parts = bench(her="rfaa_0_1_0_0", replay_capacity=capacity, **RAW)
    parts.replay.add([chunk(0, 0, [0, 1, 2], False), chunk(1, 0, [100, 101], False)])
    assert parts.replay.env_steps == 3 and parts.replay.buffer.added == 0
    parts.replay.add([chunk(2, 0, [200, 201], False), chunk(1, 1, [101, 102, 103], True)])
    parts.replay.add([chunk(0, 2, [2, 3], True), chunk(3, 0, [300, 301, 302], True)])
    kept = [101, 102, 103, 1, 2, 3, 301, 302][-capacity:]
    later = {(a, b) for a in kept for b in kept if 0 <= b - a < 10}
    assert set(zip(*drawn_pairs(parts), strict=True)) == later


def test_each_source_gives_its_goal_as_often_as_the_odds_say():
    parts = bench(her="rfaab_1_2_4_2_1", future_warm_up=50, **RAW)
    parts.replay.add(chunk(n, 0, [0, 10 + n], True) for n in range(200))
    place, goal = drawn_pairs(parts, step=50)
    kinds = goal == -2, goal == place, goal == -1, (goal > 0) & (goal != place)
    assert [kind.mean() for kind in kinds] == approx([0.2, 0.2, 0.4, 0.2], abs=0.035)
    assert np.array_equal(*drawn_pairs(parts, step=49))

    other = chunk(200, 0, [0] * 201, True)
    for her, share in ("future_0", 0), ("rfaab_0_0_0_0_1", 0.5):
        parts = bench(her=her, **RAW)
        parts.replay.add(chunk(n, 0, [0, 10], True) for n in range(200))
        parts.replay.add([other._replace(note=2 * other.note)])
        place, goal = drawn_pairs(parts)
        assert (goal[place == 10] == -4).mean() == approx(share, abs=0.06)


@pytest.mark.parametrize("mode", [None, "first_visit_succ", "first_visit_done"])
def test_reward_and_termination_follow_the_new_goal(mode):
    parts = bench(**RAW, **({mode: True} if mode else {}))
    parts.replay.add([chunk(0, 0, [0, 50, 100], True)])  # Stored as successes that end the task.
    batch = parts.draw()
    assert np.array_equal(batch.observation[:, GOAL], batch.next_observation[:, GOAL])
    is_there = np.isclose(batch.next_observation[:, 0], batch.next_observation[:, 2])
    assert 0.2 < is_there.mean() < 0.8 and np.array_equal(batch.reward, is_there - 1.0)
    assert np.array_equal(batch.mask, ~is_there if mode else np.ones(2000))


def test_shaping_is_added_after_the_termination_is_decided():
    parts = bench(her="rfaa_0_1_0_0", first_visit_succ=True, sparse_reward_shaping=0.1, **RAW)
    parts.replay.add([chunk(0, 0, [0, 50], True)])
    batch = parts.draw()
    assert batch.reward == approx(0.05) and not batch.mask.any()


@pytest.mark.parametrize(
    ("settings", "order", "radius"),
    [
        ({}, 2, 0.15),
        ({"env_kwargs": {"shape": "square"}}, np.inf, 0.15),
        ({"env_kwargs": {"shape": "dense"}, "goal_radius": 0.4}, 2, 0.4),
    ],
)
def test_rewards_are_the_environments_own_whatever_their_shape(settings, order, radius):
    rows = (batch := bench(**settings, **RAW).act(10, step=0).draw()).next_observation
    distance = np.linalg.norm(rows[:, STATE] - rows[:, GOAL], order, axis=1)
    assert np.array_equal(batch.reward == 0, distance <= radius)


def test_prior_rows_get_hindsight_goals_and_the_datas_own_are_never_loaded():
    parts = bench(method="mega_prior", her="rfaa_1_0_1_0", prior_goal_share=0.3, **RAW)
    loaded = parts.prior.sample(500, np.random.default_rng(0))
    assert np.isnan([loaded.reward, loaded.mask]).all() and not loaded.observation[:, DESIRED].any()
    parts.replay.add([chunk(0, 0, [400, 401], True)])
    batch = parts.draw("prior")
    goals = batch.observation[:, GOAL]
    is_the_tasks = np.isclose(goals, [-0.01, 0]).all(axis=1)
    assert len(goals) == 1000 and is_the_tasks.mean() == approx(0.5, abs=0.05)
    assert np.isin(
        goals[~is_the_tasks], parts.prior.shards[0].transitions_at(np.arange(1000)).next_observation
    ).all()
    assert np.isfinite(batch.reward).all()
    assert (parts.policy["menu"]["candidates"][:, 0] < 4).mean() == 0.3


def test_prior_data_needs_no_goals_and_may_be_other_peoples(tmp_path):
    walk = np.random.default_rng(0).random((20, 2))
    arrays = {"observations/observation": walk, "observations/achieved_goal": -walk}
    path = write_hdf5(tmp_path / "d.h5", **arrays, actions=0 * walk, timeouts=np.arange(20) == 19)
    rows = bench(method="her_prior", prior=str(path)).prior.shards[0].transitions_at(np.arange(19))
    assert rows.observation == approx(np.hstack([-walk, 0 * walk, walk])[:19])

    demos = str(shared_file("her_npz/data_fetch_random_10.npz"))
    fetch = Workbench(
        "omega-fetch-pickplace", method="her_prior", prior=demos, layers=[4], max_steps=99
    )
    assert 0.1 < (fetch.act(1).draw("prior").reward == 0).mean() < 0.9


@pytest.mark.parametrize("keys", [None, ["observation", "achieved_goal", "desired_goal"]])
def test_a_mazes_plain_states_serve_as_prior_data(keys):
    data = {"prior": str(shared_file("d4rl/antmaze-umaze-v0.hdf5")), "observation_keys": keys}
    parts = Workbench("mega-antmaze", method="mega_prior", layers=[4], max_steps=9, **data)
    rows = parts.prior.sample(50, np.random.default_rng(0)).observation
    achieved, goal, state = (
        rows[:, parts.experiment.task.spec.columns([key], "")]
        for key in ("achieved_goal", "desired_goal", "observation")
    )
    assert np.array_equal(achieved, state[:, :2]) and achieved.all() and not goal.any()


def steps_of(parts, name):
    return np.concatenate([getattr(each, name)[:-1] for each in parts.chunks])


def test_actors_pursue_achieved_goals_and_replay_keeps_the_tasks_too():
    parts = bench(method="mega").act(6)
    first, *later = parts.chunks
    assert np.array_equal(first.note[:-1, :2], first.observation[:-1, DESIRED])
    for each in later:
        assert any(each.note[0, 0] in c.observation[1:, 0] for c in parts.chunks[: each.episode])
        assert len(np.unique(each.note[:-1], axis=0)) == 1 and each.note[0, 2] != 0
        assert each.note[0, 0] != each.observation[0, 2]
    inputs = np.hstack([steps_of(parts, "observation")[:, 4:], steps_of(parts, "note")[:, :2]])
    assert parts.policy["inputs"]["mean"] == approx(inputs.mean(axis=0), abs=1e-5)


def noise_of(episodes=30, **settings):
    """The actor's weights are zero, so that an action is all noise."""
    parts = bench(eexplore=0, **settings)
    parts.weights["policy"]["layer_1"]["w"] *= 0
    return np.array([each.action[:-1] for each in parts.act(episodes).chunks])


def test_the_kinds_of_noise():
    assert noise_of().std() == approx(0.1, rel=0.1)
    assert np.diff(noise_of(noise_type="ou"), axis=1).std() == approx(0.01, rel=0.1)
    scales = noise_of(varied_action_noise=True).std(axis=(1, 2))
    assert scales.min() < 0.02 and scales.mean() == approx(0.05, abs=0.015)


def test_ou_noise_starts_again_every_50_steps():
    parts = Workbench(
        "omega-smallmaze",
        method="her",
        layers=[4],
        eexplore=0,
        noise_type="ou",
        max_episode_steps=51,
    )
    parts.weights["policy"]["layer_1"]["w"] *= 0
    spread = np.array([each.action[:-1] for each in parts.act(30).chunks]).std(axis=(0, 2))
    assert spread[49:] == approx([0.07, 0.01], rel=0.3)


def test_time_at_the_goal_raises_exploration_and_can_end_the_episode():
    always_there = {"method": "mega", "goal_radius": 100, "action_noise": 0}
    is_random = noise_of(200, go_eexplore=0.1, **always_there).any(axis=2).mean(axis=0)
    assert is_random == approx(np.arange(10) / 10, abs=0.1)
    assert not noise_of(go_eexplore=0.1, goal_radius=100, action_noise=0).any()
    ended = bench(go_reset_percent=1, **always_there).act(3).chunks
    assert [(each.length, each.ends_episode, each.discount[1]) for each in ended] == [
        (2, True, 1)
    ] * 3


def test_a_direct_overshoot_moves_the_goal_by_the_last_step():
    settings = {"overshoot_goal_percent": 1, "direct_overshoots": True, "first_visit_succ": True}
    last = bench(method="mega", goal_radius=100, **settings).act(8).chunks[-1]
    shifts, moves = (
        np.diff(last.note[:-1, :2], axis=0),
        np.diff(last.observation[:-1, ACHIEVED], axis=0),
    )
    moved = shifts.any(axis=1)
    assert moved.any() and shifts[moved] == approx(moves[moved], abs=1e-5)


def test_a_success_on_the_last_step_counts_towards_the_cutoff():
    parts = bench(method="mega")
    for episode in range(10):
        arriving = chunk(episode, 0, [300, 200, -2], True)
        parts.replay.add([arriving._replace(note=arriving.note - np.float32([0, 0, 3.5]))])
    metrics = parts.observer.metrics()
    assert (metrics["own_goal_success"], metrics["cutoff"]) == (1, -3.5)


def test_omega_moves_to_the_tasks_goals_once_they_are_covered():
    far, near = bench(method="omega"), bench(method="omega")
    assert near.observer.for_actors().keys() == {"inputs"}
    for parts, places in (far, [300, 310, 320]), (near, [-1, -1, 5]):
        parts.replay.add(chunk(n, 0, places, True) for n in range(49))
        assert parts.observer.metrics()["task_goal_share"] == 0
        parts.replay.add([chunk(49, 0, places, True)])
    assert (
        far.policy["menu"]["task_goal_share"] < 0.01 and near.policy["menu"]["task_goal_share"] == 1
    )


def trained(parts, name, batch, steps):
    (helper,) = parts.agent_spec.auxiliary_models
    update = jax.jit(lambda state: helper.update(state, batch, None)[0])
    state = functools.reduce(lambda state, _: update(state), range(steps), parts.states[name])
    return helper, jax.tree.map(np.array, helper.weights(state))


def rows_at(before, after):
    now, following = (np.tile(each, 3).astype(np.float32)[None] for each in (before, after))
    return Batch(now, None, None, None, following)


@pytest.mark.parametrize(
    ("name", "log_density"), [("rnd", rnd_log_density), ("flow", flow_log_density)]
)
def test_learned_densities_are_lower_away_from_the_goals(name, log_density):
    goals = np.random.default_rng(0).uniform(1, 2, (100, 2))
    _, weights = trained(
        bench(method="mega", ag_curiosity=f"min{name}"), name, rows_at(goals, goals), 30
    )
    inside, *outside = log_density(weights, np.float32([[1.5, 1.5], [0, 3], [3, 0]]))
    assert inside > max(outside)
    if name == "flow":
        grid = np.stack(np.meshgrid(*[np.arange(0, 3, 0.03)] * 2), axis=-1).reshape(-1, 2)
        mass = np.exp(log_density(weights, grid)).sum() * 0.03**2 / weights["scale"].prod()
        assert mass == approx(1, abs=0.03)


def test_the_learned_reward_calls_a_step_away_reached():
    rng = np.random.default_rng(0)
    places = rng.uniform(-2, 2, (1000, 2))
    batch = rows_at(places, places + rng.normal(0, 0.05, places.shape))
    reward, weights = trained(bench(reward_module="intrinsic"), "learned_reward", batch, 25)
    assert reward.reached(weights, places, places + 0.03).mean() > 0.95
    assert reward.reached(weights, places, places + 1.5).mean() < 0.05


def test_the_success_model_waits_for_enough_episodes_and_then_learns():
    parts = bench(method="mega", ag_curiosity="goaldisc", succ_bs=4, succ_hl=8)
    for count, learns in (4, False), (5, True):
        parts.replay.add(chunk(n, 0, [0, -2], True) for n in range(count))
        rows = parts.inputs.online._replace(context=parts.inputs)
        batch = parts.agent_spec.auxiliary_models[0].sampler(rows, 0, jax.random.key(0))
        assert (trained(parts, "success", batch, 3)[1]["layer_1"]["b"] > 0) == learns


MEGA, FIRST = {"method": "mega"}, {"method": "mega", "first_visit_succ": True, "goal_radius": 0.5}
EASY = MEGA | {"goal_radius": 100, "initial_cutoff": 0}
DISC = MEGA | {"ag_curiosity": "goaldisc", "succ_bs": 2, "succ_hl": 5}
# Another value, and the settings under which it counts.
OPTIONS = {
    "modalities": (["observation", "achieved_goal"], {}),
    "goal_modalities": (["observation"], {"modalities": ["achieved_goal"]}),
    "goal_radius": (0.3, {}),
    "alg": ("td3", {}),
    "layers": ([5], {}),
    "activ": ("tanh", {}),
    "layer_norm": (True, {"alg": "sac"}),
    "normalizer": (False, {}),
    "gamma": (0.7, {}),
    "actor_lr": (0.1, {}),
    "critic_lr": (0.1, {}),
    "actor_weight_decay": (0.1, {}),
    "critic_weight_decay": (0.1, {}),
    "grad_value_clipping": (None, {}),
    "action_l2_regularization": (0.2, {}),
    "batch_size": (8, {}),
    "warm_up": (1, {}),
    "optimize_every": (3, {}),
    "target_network_update_frac": (0.1, {}),
    "target_network_update_freq": (3, {}),
    "td3_noise": (0.2, {"alg": "td3"}),
    "td3_noise_clip": (0.1, {"alg": "td3"}),
    "td3_delay": (3, {"alg": "td3"}),
    "entropy_coef": (0.1, {"alg": "sac"}),
    "initial_explore": (10**7, {}),
    "action_noise": (0.2, {}),
    "noise_type": ("ou", {}),
    "varied_action_noise": (True, {}),
    "eexplore": (0.5, {}),
    "go_eexplore": (0.5, EASY),
    "go_reset_percent": (0.5, EASY),
    "her": ("future_4", {}),
    "future_warm_up": (7, {}),
    "first_visit_succ": (True, {}),
    "sparse_reward_shaping": (0.1, {}),
    "reward_module": ("intrinsic", {}),
    "prioritized_mode": ("mep", {}),
    "epoch_len": (100, {"prioritized_mode": "mep"}),
    "ag_curiosity": ("randkde", MEGA),
    "num_sampled_ags": (3, MEGA),
    "alpha": (5, MEGA | {"ag_curiosity": "randkde"}),
    "kde_kernel": ("exponential", {"method": "omega"}),
    "bandwidth": (2, {"method": "omega"}),
    "kde_samples": (50, MEGA),
    "no_cutoff": (True, EASY),
    "initial_cutoff": (-1, MEGA),
    "cutoff_success_threshold": ([0, 0.05], FIRST | {"goal_radius": 0.1, "initial_cutoff": 0}),
    "transition_to_dg": (True, MEGA),
    "curiosity_beta": (100, {"method": "omega"}),
    "keep_dg_percent": (1, MEGA),
    "dg_score_multiplier": (2, MEGA),
    "overshoot_goal_percent": (1, FIRST),
    "direct_overshoots": (True, FIRST | {"overshoot_goal_percent": 1}),
    "succ_oe": (3, DISC),
    "succ_bs": (3, DISC),
    "succ_hl": (6, DISC),
    "save_embeddings": (False, {}),
    "offline_ratio": (0.25, {"method": "her_prior"}),
    "prior_goal_share": (1, {"method": "mega_prior"}),
}


@functools.cache
def fingerprint(settings):
    return bench(**json.loads(settings)).act(12).fingerprint()


def test_the_options_are_all_listed_and_a_fingerprint_repeats():
    assert OPTIONS.keys() == {field.name for field in dataclasses.fields(GoalSettings)}
    assert fingerprint('{"method": "omega"}') == bench(method="omega").act(12).fingerprint()


@pytest.mark.slow
@pytest.mark.parametrize("key", OPTIONS)
def test_every_option_changes_what_a_run_does(key):
    value, under = OPTIONS[key]
    changed = under | {key: value} | ({"method": "omega"} if key == "transition_to_dg" else {})
    assert fingerprint(json.dumps(under)) != fingerprint(json.dumps(changed))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env": "Pendulum-v1"}, "has no goals"),
        ({"observation_keys": ["observation"]}, "has no goals"),
        ({"observation_keys": ["observation", "achieved_goal"]}, "no observation 'desired_goal'"),
        ({"env": "maze/thin-small", "show_goal": False}, "hides its goal.*show_goal=true"),
        ({"env": "toys:Studio", "pixels": True}, "no encoder"),
        ({"env": "toys:Grid"}, "discrete actions.*alg=dqn"),
        ({"alg": "dqn"}, "continuous actions.*ddpg"),
        ({"env_kwargs": {"shape": "dense"}}, "not sparse.*goal_radius"),
        ({"env_kwargs": {"shape": "none"}}, "fails on a batch.*KeyError"),
        ({"goal_modalities": ["desired_goal", "observation"]}, "2 values, and a goal of 4"),
        ({"goal_modalities": ["observation"]}, "Name each entry once"),
        *(
            ({"her": h}, "not valid.*future_F")
            for h in ("futur_4", "future", "future_x", "rfaa_0_0_0_0", "future_-1", "future_nan")
        ),
        ({"method": "mega", "overshoot_goal_percent": 0.1}, "first_visit_succ=true"),
        ({"keep_dg_percent": 0.1}, "there are none"),
        ({"method": "mega", "ag_curiosity": None}, "chooses its goals"),
        ({"ag_curiosity": "minq"}, "contradicts method=her"),
        ({"offline_ratio": 0.5}, "contradicts method=her"),
        ({"method": "mega_prior", "offline_ratio": 0}, "never learns"),
        ({"method": "her_prior", "offline_ratio": 0.001}, "no row"),
        ({"alg": "sac", "noise_type": "ou"}, "adds no action noise"),
        ({"noise_flag": 1}, "its own rewards"),
        ({"cutoff_success_threshold": [0.7, 0.3]}, "low < high"),
        ({"succ_bs": 200}, "below succ_hl"),
        ({"layers": [0]}, "each layer"),
        ({"num_ensemble": 3}, "method=her has no setting num_ensemble, which is for sunrise"),
        ({"use_rnd_offline": True}, "which is for explore"),
    ],
)
def test_what_makes_no_sense_is_refused_with_the_reason(settings, message):
    with pytest.raises(InputError, match=message):
        experiment_of(REACH, **settings).agent_spec  # noqa: B018
