"""The settings and method names of the imitation family, plain PPO included.

The keys and their defaults are those of Andrew Szot's rl-toolkit, except that time limits are not
taken for the end of the task.
"""

import dataclasses
from typing import Any, Literal

from acme_explore.agents.core.method import Method, built_in
from acme_explore.agents.core.schedules import MAX_ROLLOUT_CHUNK
from acme_explore.agents.sac.config import SacSettings
from acme_explore.config.settings import (
    MAX_LAYER_SIZE,
    MAX_LAYERS,
    WITH_PIXELS,
    Condition,
    check_layers,
    setting,
)
from acme_explore.errors import InputError

_MAX_ROLLOUT_SIZE = 10_000_000
_GAIL = {"disc_pairs": False}
_GAIFO = {"disc_pairs": True, "action_input": False}
_WITH_TRAINING = Condition(lambda s: not s.freeze_reward, "with freeze_reward")


@dataclasses.dataclass(frozen=True)
class PolicySettings:
    """The policy of BC, BCO and PPO"""

    policy_ob_key: str | None = setting(
        None,
        "The entry that the policy reads. By default `observation`, or else all the others.",
        kind="text",
        trained_in=True,
    )
    use_goal: bool = setting(False, "Appends `desired_goal` before the encoder.")
    fuse_states: tuple[str, ...] | None = setting(
        None,
        "Entries of the observation to append after the encoder.",
        min_length=1,
        trained_in=True,
    )
    recurrent_policy: bool = setting(False, "Encodes vectors with a GRU of `policy_hidden_dim`.")
    encoder_channels: tuple[int, ...] = setting(
        (32, 64, 32),
        "`pixels`: the channels of the 3 x 3 convolutions, which have stride 2.",
        min_length=1,
        max_length=MAX_LAYERS,
        used_if=WITH_PIXELS,
    )
    policy_hidden_dim: int = setting(
        64, "Units in a hidden layer.", ge=2, le=MAX_LAYER_SIZE, synonym_of="hidden_dims"
    )
    policy_hidden_depth: int = setting(2, "Hidden layers after the encoder.", ge=0, le=MAX_LAYERS)
    lr: float = setting(
        1e-3, "Adam's learning rate for the policy.", gt=0, synonym_of="learning_rate"
    )
    eps: float = setting(1e-5, "Adam's epsilon for the policy.", gt=0, advanced=True)
    max_grad_norm: float = setting(0.5, "Bounds the norm of the policy's gradient.", gt=0)
    linear_lr_decay: bool = setting(False, "Lowers `lr` to 0 over `max_steps`.")

    def __post_init__(self) -> None:
        check_layers("encoder_channels", self.encoder_channels)


@dataclasses.dataclass(frozen=True)
class DemonstrationSettings:
    """Demonstrations"""

    traj_batch_size: int = setting(128, "Demonstration transitions in a batch.", ge=1, le=65_536)
    traj_val_ratio: float = setting(
        0.0, "The share of demonstration transitions held out for validation.", ge=0, lt=1
    )

    @property
    def min_transitions(self) -> int:
        """The fewest transitions that leave one training batch after the validation split."""
        batch_size, ratio = self.traj_batch_size, self.traj_val_ratio
        count = max(batch_size, int((batch_size - 1) / (1 - ratio)))
        while count - int(ratio * count) < batch_size:
            count += 1
        return count


@dataclasses.dataclass(frozen=True)
class ActionScaleSettings:
    """The scaling of continuous actions"""

    il_in_action_norm: bool = setting(
        False, "Divides the expert's actions by their standard deviation.", advanced=True
    )
    il_out_action_norm: bool = setting(
        False,
        "Multiplies the policy's actions by the standard deviation of the expert's.",
        advanced=True,
    )


@dataclasses.dataclass(frozen=True)
class CloneSettings(ActionScaleSettings, DemonstrationSettings, PolicySettings):
    """Cloning"""

    bc_state_norm: bool = setting(False, "Standardises observations by the data's moments.")
    bc_noise: float = setting(
        0.0,
        "The standard deviation of noise added to observations in training.",
        ge=0,
        advanced=True,
    )
    stochastic_policy: bool = setting(
        False, "Also learns a standard deviation, and trains on a sampled action."
    )


@dataclasses.dataclass(frozen=True)
class BcSettings(CloneSettings):
    """BC"""

    bc_num_mini_batches: int = setting(
        1, "Adam's steps in an update. `max_steps` counts updates.", ge=1, le=100_000
    )


@dataclasses.dataclass(frozen=True)
class BcoSettings(CloneSettings):
    """BCO"""

    num_processes: int = setting(1, "Environments, over all actors.", ge=1, le=1024)
    bco_expl_steps: int = setting(
        1000, "Uniformly random steps in the first rollout.", ge=1, le=_MAX_ROLLOUT_SIZE
    )
    bco_alpha_size: int = setting(
        1000, "The policy's steps in each later rollout.", ge=1, le=_MAX_ROLLOUT_SIZE
    )
    bco_alpha: int | None = setting(
        None,
        "The number of later rollouts. It sets `max_steps`, which otherwise decides.",
        ge=0,
        le=10**6,
    )
    bco_inv_lr: float = setting(1e-3, "Adam's learning rate for the inverse model.", gt=0)
    bco_inv_epochs: int = setting(1, "The inverse model's epochs on each rollout.", ge=1, le=10_000)
    bco_inv_batch_size: int = setting(
        32, "Transitions in a batch of the inverse model.", ge=1, le=65_536
    )
    bco_inv_eval_holdout: float = setting(
        0.0, "The share of a rollout held out to validate the inverse model.", ge=0, lt=1
    )
    bc_pre_num_epochs: int = setting(1, "Epochs of cloning after each rollout.", ge=1, le=10_000)
    bco_oracle_actions: bool = setting(
        False, "Clones the data's own actions, for debugging.", advanced=True
    )
    bco_expl_load: str | None = setting(
        None, "A run whose first steps serve as the first rollout.", kind="path"
    )
    bco_inv_load: str | None = setting(
        None,
        "A run whose inverse model is loaded. It is not trained on the first rollout.",
        kind="path",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if min(self.bco_expl_steps, self.bco_alpha_size) < self.num_processes:
            raise InputError(
                f"Each of num_processes={self.num_processes} needs a step in each rollout. Raise "
                "bco_expl_steps and bco_alpha_size."
            )

    @property
    def steps_per_environment(self) -> tuple[int, int]:
        """The steps of one environment in the first rollout, and in each later one."""
        return self.bco_expl_steps // self.num_processes, self.bco_alpha_size // self.num_processes

    def implied_steps(self) -> int | None:
        """Returns the `max_steps` that `bco_alpha` implies, or None if it is not set."""
        first, later = self.steps_per_environment
        if self.bco_alpha is None:
            return None
        return self.num_processes * (first + self.bco_alpha * later)


@dataclasses.dataclass(frozen=True)
class PpoSettings(PolicySettings):
    """PPO"""

    num_processes: int = setting(32, "Environments, over all actors.", ge=1, le=1024)
    num_steps: int = setting(
        128, "Steps of each environment in a rollout.", ge=2, le=MAX_ROLLOUT_CHUNK
    )
    gamma: float = setting(0.99, "The discount.", ge=0, le=1, synonym_of="discount")
    gae_lambda: float = setting(0.95, "The lambda of generalised advantage estimation.", ge=0, le=1)
    use_proper_time_limits: bool = setting(
        True, "Bootstraps from the next value at a time limit. False takes it for the task's end."
    )
    normalize_env: bool = setting(True, "Standardises observations by their running moments.")
    num_epochs: int = setting(4, "Epochs on each rollout.", ge=1, le=1000)
    num_mini_batch: int = setting(4, "Minibatches in an epoch.", ge=1, le=65_536)
    clip_param: float = setting(
        0.2, "PPO's clipping range, for probability ratios and for values.", gt=0
    )
    value_loss_coef: float = setting(0.5, "The weight of the value loss.", ge=0)
    entropy_coef: float = setting(0.01, "The weight of the entropy bonus.", ge=0)
    value_net: str | None = setting(
        None, "Another value network: a Haiku `module:function`.", kind="code"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.num_mini_batch > self.num_processes * (self.recurrent_policy or self.num_steps):
            units = "environments" if self.recurrent_policy else "steps"
            raise InputError(
                f"num_mini_batch={self.num_mini_batch} is more than a rollout's {units}. Lower it."
            )


@dataclasses.dataclass(frozen=True)
class DiscriminatorSettings(DemonstrationSettings):
    """The discriminator"""

    disc_pairs: bool = setting(False, "The discriminator sees s and s'.")
    action_input: bool = setting(True, "The discriminator sees the action.")
    cost_take_dim: int | None = setting(
        None,
        "The discriminator sees only this many of the last encoded features.",
        ge=1,
        advanced=True,
    )
    gail_disc_hidden_dim: int = setting(
        64, "Units in each of the discriminator's two layers.", ge=1, le=MAX_LAYER_SIZE
    )
    disc_net: str | None = setting(
        None, "Replaces the discriminator's layers: a Haiku `module:function`.", kind="code"
    )
    disc_lr: float = setting(
        1e-4, "Adam's learning rate for the discriminator.", gt=0, used_if=_WITH_TRAINING
    )
    disc_grad_pen: float = setting(
        0.0, "The weight of the discriminator's gradient penalty.", ge=0, used_if=_WITH_TRAINING
    )
    use_spectral_norm: bool = setting(
        False, "Divides the discriminator's matrices by their spectral norm.", advanced=True
    )
    gail_state_norm: bool = setting(
        True, "The discriminator sees standardised states, the expert's and the agent's."
    )
    freeze_reward: bool = setting(False, "The discriminator is never trained.", advanced=True)
    reward_type: Literal["airl", "raw", "gail", "gaifo"] = setting(
        "airl", "The reward for a logit f: f (also `raw`), -softplus(-f), or softplus(f)."
    )


@dataclasses.dataclass(frozen=True)
class GailSettings(ActionScaleSettings, DiscriminatorSettings, PpoSettings):
    """GAIL and GAIfO"""

    disc_use_goal: bool = setting(False, "The discriminator sees `desired_goal`.")
    n_gail_epochs: int = setting(1, "The discriminator's epochs on each rollout.", ge=1, le=1000)
    gail_max_agent_batch_size: bool = setting(
        False,
        "Sizes the agent's batches so that an epoch covers the demonstrations.",
        advanced=True,
    )
    gail_reward_norm: bool = setting(
        False, "Divides rewards by the standard deviation of their returns."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.il_in_action_norm or self.il_out_action_norm) and not self.action_input:
            raise InputError(
                "il_in_action_norm and il_out_action_norm need the expert's actions, which this "
                "method never reads. Remove them."
            )


@dataclasses.dataclass(frozen=True)
class GailSacSettings(DiscriminatorSettings, SacSettings):
    """GAIL and GAIfO over SAC"""

    off_policy_count: int = setting(
        2048, "The newest steps, on which the discriminator trains.", ge=1, le=10**9
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bc_coeff:
            raise InputError(
                "bc_coeff needs prior transitions, and SAC gets none here. Set bc_coeff=0."
            )


def _method(group: type, build: str, fixed: dict[str, Any], **options: Any) -> Method:
    return Method(group, built_in("imitation", build), fixed, options)


METHODS = {
    "bc": Method(
        BcSettings, built_in("imitation", "bc"), options={"actors": 1}, online_method="scout"
    ),
    "bco": Method(BcoSettings, built_in("imitation", "bco"), steps=BcoSettings.implied_steps),
    "ppo": _method(PpoSettings, "ppo", {}),
    "gail": _method(GailSettings, "gail", _GAIL),
    "gaifo": _method(GailSettings, "gail", _GAIFO),
    "gail_sac": _method(GailSacSettings, "gail_sac", _GAIL | {"bc_coeff": 0}, labelers="learner"),
    "gaifo_sac": _method(GailSacSettings, "gail_sac", _GAIFO | {"bc_coeff": 0}, labelers="learner"),
}
