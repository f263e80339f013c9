"""Every skill and ViSkill setting has an effect, and invalid ones are refused."""

import dataclasses
import functools
import json

import pytest
from helpers import CHAIN
from skill_helpers import chaining
from workbench import Workbench, experiment_of

from acme_explore.agents.skills.config import ViskillSettings
from acme_explore.errors import InputError

SKILL, SIL = {"method": "dex"}, {"sc_agent": "sac_sil"}
# For each key: a value other than the default, and the settings under which it has an effect.
OPTIONS = {
    "sl_agent": ("ddpgbc", {}),
    "goal_radius": (0.5, SKILL | {"env": "toys:Reach", "max_episode_steps": 10}),
    "hidden_dims": ([3], SKILL),
    "sampler_type": ("her_seq", {"method": "ddpgbc"}),
    **dict.fromkeys(("batch_size", "n_seed_steps", "workers", "update_epoch"), (7, SKILL)),
    **dict.fromkeys(("reward_scale", "sampler_k", "aux_weight", "p_dist", "k"), (3, SKILL)),
    **dict.fromkeys(("discount", "actor_lr", "critic_lr", "soft_target_tau"), (0.3, SKILL)),
    **dict.fromkeys(("noise_eps", "norm_eps"), (0.3, SKILL)),
    **dict.fromkeys(("skill_steps", "sc_update_epoch"), (7, {})),
    **dict.fromkeys(("update_sl_agent", "normalize"), (True, {})),
    **dict.fromkeys(("raw_env_reward", "use_demo_buffer"), (False, {})),
    **dict.fromkeys(("sc_actor_lr", "sc_critic_lr", "sc_soft_target_tau"), (0.3, {})),
    **dict.fromkeys(("init_temperature", "temp_lr"), (0.3, {})),
    **dict.fromkeys(("lam", "n_action_samples", "policy_delay"), (3, SIL)),
    "sc_agent": ("awac", {}),
    "sc_noise_eps": (0.3, {"sc_agent": "ddpg"}),
}


def test_every_option_is_tested():
    keys = {field.name for field in dataclasses.fields(ViskillSettings)}
    assert keys - OPTIONS.keys() == {"skills", "ckpt_episode"}  # Whole runs test these.


@functools.cache
def fingerprint(text):
    overrides = {"hidden_dims": [4], "prior_steps": 50} | json.loads(text)
    if "method" in overrides:
        return Workbench(CHAIN, **overrides).act(1).fingerprint()
    return chaining(1, **overrides).fingerprint()


@pytest.mark.slow
@pytest.mark.parametrize("key", OPTIONS)
def test_no_option_is_ignored(key):
    value, under = OPTIONS[key]
    assert fingerprint(json.dumps(under)) != fingerprint(json.dumps(under | {key: value}))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"env": "toys:Reach"}, "two or more subtasks"),
        ({"subtasks": ["enter"]}, "two or more subtasks"),
        ({"subtasks": ["enter", "approach"]}, "some of approach, enter: in that order"),
        (SKILL | {"env": "toys:Reach", "subtasks": ["a"]}, "has no subtasks"),
        (SKILL | {"env": "Pendulum-v1"}, "has no goals"),
        (SKILL | {"env": "toys:Grid", "max_episode_steps": 10}, "must be continuous"),
        (SKILL | {"env": "toys:Reach"}, "Set max_episode_steps"),
        ({"max_episode_steps": 20}, "switch on the clock"),
        ({"goal_radius": 1}, "its own threshold"),
        ({"reward_shift": 1}, "their own rewards"),
        ({"sampler_type": "her"}, "next action"),
        ({"k": 65}, "more than batch_size"),
        ({"p_dist": 0}, "no norm"),
        ({"ckpt_episode": "best"}, "Add skills="),
    ],
)
def test_invalid_settings_are_refused_with_the_reason(overrides, message):
    with pytest.raises(InputError, match=message):
        experiment_of(CHAIN, **overrides).agent_spec  # noqa: B018
