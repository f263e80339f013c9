"""Every imitation setting has an effect, and invalid ones are refused."""

import dataclasses
import functools
import json

import pytest
from helpers import IMITATE
from workbench import Workbench, experiment_of

from acme_explore.agents.imitation import config
from acme_explore.errors import InputError

REACH, CUE = {"env": "toys:Reach"}, {"env": "toys:Cue"}
BC, BCO, SAC = ({"method": name} for name in ("bc", "bco", "gail_sac"))


GRID = {"env": "MiniGrid-DoorKey-5x5-v0", "gw_mode": "img"}
# For each key: a value other than the default, and the settings under which it has an effect.
OPTIONS = {
    "policy_ob_key": ("desired_goal", REACH),
    "use_goal": (True, REACH),
    "fuse_states": (["clock"], CUE),
    "recurrent_policy": (True, BC),
    "encoder_channels": ([3], BC | {"env": "toys:Studio", "pixels": True, "encoder_channels": [2]}),
    "policy_hidden_dim": (5, BC),
    "policy_hidden_depth": (0, BC),
    "lr": (0.5, BC),
    "eps": (0.5, BC),
    "max_grad_norm": (3, BC),
    "linear_lr_decay": (True, BC, BCO, {}),
    "traj_batch_size": (8, BC, {}),
    "traj_val_ratio": (0.5, BC, {}, SAC),
    "il_in_action_norm": (True, BC, {}),
    "il_out_action_norm": (True, BC, {}),
    "bc_state_norm": (True, BC),
    "bc_noise": (0.1, BC),
    "stochastic_policy": (True, BC),
    "bc_num_mini_batches": (3, BC),
    "num_processes": (8, {}),
    "bco_expl_steps": (40, BCO),
    "bco_alpha_size": (40, BCO),
    "bco_inv_lr": (0.5, BCO),
    "bco_inv_epochs": (3, BCO),
    "bco_inv_batch_size": (5, BCO),
    "bco_inv_eval_holdout": (0.5, BCO),
    "bc_pre_num_epochs": (3, BCO),
    "bco_oracle_actions": (True, BCO),
    **dict.fromkeys(("num_steps", "num_epochs", "num_mini_batch", "n_gail_epochs"), (2, {})),
    **dict.fromkeys(("gamma", "gae_lambda", "clip_param", "value_loss_coef"), (0.3, {})),
    **dict.fromkeys(("entropy_coef", "disc_lr", "disc_grad_pen"), (0.3, {})),
    **dict.fromkeys(("use_spectral_norm", "freeze_reward"), (True, {})),
    **dict.fromkeys(("gail_max_agent_batch_size", "gail_reward_norm"), (True, {})),
    **dict.fromkeys(("normalize_env", "action_input", "use_proper_time_limits"), (False, {})),
    **dict.fromkeys(("value_net", "disc_net"), ("toys:linear", {})),
    "cost_take_dim": (1, REACH),
    "gail_disc_hidden_dim": (5, {}),
    "gail_state_norm": (False, {}, SAC),
    "reward_type": ("gail", {}),
    "disc_use_goal": (True, REACH),
    "off_policy_count": (5, SAC),
}


def test_every_option_is_tested():
    groups = config.BcSettings, config.BcoSettings, config.GailSettings
    keys = {field.name for group in groups for field in dataclasses.fields(group)}
    assert keys - OPTIONS.keys() == {"bco_alpha", "bco_expl_load", "bco_inv_load", "disc_pairs"}


@functools.cache
def fingerprint(overrides):
    return Workbench(IMITATE, **json.loads(overrides)).fingerprint()


@pytest.mark.slow
@pytest.mark.parametrize("key", OPTIONS)
def test_no_option_is_ignored(key):
    value, *cases = OPTIONS[key]
    for under in cases:
        assert fingerprint(json.dumps(under)) != fingerprint(json.dumps(under | {key: value}))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"use_goal": True}, "plain array observations"),
        (CUE | {"use_goal": True}, "no observation 'desired_goal'"),
        (CUE | {"il_in_action_norm": True}, "is for continuous actions"),
        (CUE | SAC, "must be continuous"),
        ({"env": "toys:Studio", "pixels": True, "recurrent_policy": True}, "are for vectors"),
        ({"method": "gaifo", "il_out_action_norm": True}, "never reads"),
        ({"method": "gaifo", "action_input": True}, "contradicts method=gaifo"),
        ({"cost_take_dim": 2}, "more than the 1 features"),
        ({"disc_net": "toys:walk_right"}, "must map"),
        ({"num_mini_batch": 5, "recurrent_policy": True}, "rollout's environments"),
        ({"max_steps": 100}, "before the first update"),
        ({"chunk_length": 4}, "whole rollouts"),
        (SAC | {"labelers": "nodes"}, "labelers=learner"),
        (BCO | {"bco_alpha": 1, "max_steps": 5}, "contradicts the 300 steps"),
        (BCO | {"num_processes": 200}, "a step in each rollout"),
        ({"gw_card_dirs": True}, "for MiniGrid"),
        (GRID, "gw_card_dirs=true"),
        (GRID | {"gw_card_dirs": True}, "holds other things"),
    ],
)
def test_invalid_settings_are_refused_with_the_reason(overrides, message):
    with pytest.raises(InputError, match=message):
        experiment_of(IMITATE, **overrides).agent_spec  # noqa: B018
