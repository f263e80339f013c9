"""The goal methods' builder: prior data, the effect of every setting, and refusals."""

import dataclasses
import functools
import json

import numpy as np
import pytest
from goal_helpers import reach_bench
from helpers import REACH, shared_file, write_hdf5
from pytest import approx
from workbench import Workbench, experiment_of

from acme_explore.agents.goals.config import GoalSettings
from acme_explore.errors import InputError

MEGA, FIRST = {"method": "mega"}, {"method": "mega", "first_visit_succ": True, "goal_radius": 0.5}
EASY = MEGA | {"goal_radius": 100, "initial_cutoff": 0}
DISC = MEGA | {"ag_curiosity": "goaldisc", "succ_bs": 2, "succ_hl": 5}
# For each setting: another value, and the settings under which that value has an effect.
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


def test_prior_data_needs_no_goals_and_may_be_other_peoples(tmp_path):
    walk = np.random.default_rng(0).random((20, 2))
    arrays = {"observations/observation": walk, "observations/achieved_goal": -walk}
    path = write_hdf5(tmp_path / "d.h5", **arrays, actions=0 * walk, timeouts=np.arange(20) == 19)
    shard = reach_bench(method="her_prior", prior=str(path)).prior.shards[0]
    batch = shard.transitions_at(np.arange(19))
    assert batch.observation == approx(np.hstack([-walk, 0 * walk, walk])[:19])

    demos = str(shared_file("her_npz/data_fetch_random_10.npz"))
    fetch = Workbench(
        "omega-fetch-pickplace", method="her_prior", prior=demos, layers=[4], max_steps=99
    )
    assert 0.1 < (fetch.act(1).sample("prior").reward == 0).mean() < 0.9


@pytest.mark.parametrize("keys", [None, ["observation", "achieved_goal", "desired_goal"]])
def test_a_mazes_plain_states_serve_as_prior_data(keys):
    data = {"prior": str(shared_file("d4rl/antmaze-umaze-v0.hdf5")), "observation_keys": keys}
    bench = Workbench("mega-antmaze", method="mega_prior", layers=[4], max_steps=9, **data)
    observations = bench.prior.sample(50, np.random.default_rng(0)).observation
    achieved, goal, state = (
        observations[:, bench.experiment.task.spec.columns([key], "")]
        for key in ("achieved_goal", "desired_goal", "observation")
    )
    assert np.array_equal(achieved, state[:, :2]) and achieved.all() and not goal.any()


@functools.cache
def fingerprint(settings):
    return reach_bench(**json.loads(settings)).act(12).fingerprint()


def test_the_options_are_all_listed_and_a_fingerprint_repeats():
    assert OPTIONS.keys() == {field.name for field in dataclasses.fields(GoalSettings)}
    assert fingerprint('{"method": "omega"}') == reach_bench(method="omega").act(12).fingerprint()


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
        ({"method": "her_prior", "offline_ratio": 0.001}, "no transition"),
        ({"alg": "sac", "noise_type": "ou"}, "adds no action noise"),
        ({"noise_flag": 1}, "its own rewards"),
        ({"cutoff_success_threshold": [0.7, 0.3]}, "low < high"),
        ({"succ_bs": 200}, "below succ_hl"),
        ({"layers": [0]}, "each layer"),
        ({"num_ensemble": 3}, "method=her has no setting num_ensemble, which is for sunrise"),
        ({"use_rnd_offline": True}, "which is for explore"),
    ],
)
def test_invalid_settings_are_refused_with_the_reason(settings, message):
    with pytest.raises(InputError, match=message):
        experiment_of(REACH, **settings).agent_spec  # noqa: B018
