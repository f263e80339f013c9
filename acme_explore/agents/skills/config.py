"""The settings and method names of the three skill learners, and of ViSkill, which chains skills.

The keys and their defaults are those of ViSkill's authors.
"""

import dataclasses
from typing import Literal

from acme_explore.agents.core.method import Method, built_in
from acme_explore.config.settings import MAX_COUNT, MAX_LAYERS, Condition, check_layers, setting
from acme_explore.errors import InputError

_OPTIONS = {"show_goal": True, "success_at": "last"}
_AGENTS = {"ddpg_her": "ddpg", "ddpgbc": "ddpgbc", "dex": "dex"}
_WITH_EXPERT = Condition(lambda s: s.sl_agent != "ddpg", "with sl_agent=ddpg")
_WITH_ADVANTAGES = Condition(
    lambda s: s.sc_agent in ("awac", "sac_sil"), "with sc_agent={s.sc_agent}"
)


@dataclasses.dataclass(frozen=True)
class SkillSettings:
    """Skills"""

    sl_agent: Literal["ddpg", "ddpgbc", "dex"] = setting("dex", "How skills are learned.")
    goal_radius: float | None = setting(
        None,
        "The distance within which a goal is reached. By default `compute_reward` decides.",
        gt=0,
    )
    hidden_dims: tuple[int, ...] = setting(
        (256, 256, 256), "Hidden layers of every network.", min_length=1, max_length=MAX_LAYERS
    )
    batch_size: int = setting(
        128, "Transitions in a batch, the agent's or the expert's.", ge=1, le=65_536
    )
    discount: float = setting(0.99, "The discount, gamma.", ge=0, lt=1)
    reward_scale: float = setting(1.0, "Multiplies the skills' rewards.", gt=0)
    n_seed_steps: int = setting(
        200, "Environment steps before the first update.", ge=0, synonym_of="start_training"
    )
    workers: int = setting(8, "Episodes between two cycles of updates.", ge=1, le=1024)
    update_epoch: int = setting(40, "A skill's updates in a cycle.", ge=1, le=10_000)
    actor_lr: float = setting(1e-3, "Adam's learning rate for a skill's actor.", gt=0)
    critic_lr: float = setting(1e-3, "Adam's learning rate for a skill's critic.", gt=0)
    soft_target_tau: float | None = setting(
        None,
        "The targets' Polyak step. By default 0.005; for `dex` 0.05.",
        gt=0,
        le=1,
        synonym_of="tau",
    )
    noise_eps: float | None = setting(
        None, "The standard deviation of the action noise. By default 0.1; for `dex` 0.2.", ge=0
    )
    sampler_type: Literal["her", "her_seq"] | None = setting(
        None,
        "`her_seq` never samples a subtask's last step. By default `her`; `dex` needs `her_seq`.",
    )
    sampler_k: float = setting(4.0, "Hindsight goals for each real one.", ge=0)
    norm_eps: float = setting(
        0.01, "The least standard deviation that inputs are divided by.", gt=0, advanced=True
    )
    aux_weight: float = setting(
        5.0, "The weight of the distance from the expert's action.", ge=0, used_if=_WITH_EXPERT
    )
    p_dist: float = setting(
        2.0,
        "The norm of the distance between actions: 1 or more, or -1 for the maximum.",
        used_if=_WITH_EXPERT,
        advanced=True,
    )
    k: int = setting(
        5,
        "`dex`: the nearest neighbours that estimate the expert's action.",
        ge=1,
        used_if=Condition(lambda s: s.sl_agent == "dex", "with sl_agent={s.sl_agent}"),
    )

    def __post_init__(self) -> None:
        check_layers("hidden_dims", self.hidden_dims)
        if self.p_dist < 1 and self.p_dist != -1:
            raise InputError(f"p_dist={self.p_dist} is no norm. Give 1 or more, or -1.")
        if self.sl_agent == "dex" and self.sampler_type == "her":
            raise InputError("dex needs each transition's next action. Set sampler_type=her_seq.")
        if self.sl_agent == "dex" and self.k > self.batch_size:
            raise InputError(f"k={self.k} is more than batch_size={self.batch_size}. Lower it.")

    @property
    def tau(self) -> float:
        return self.soft_target_tau or (0.05 if self.sl_agent == "dex" else 0.005)

    @property
    def action_noise(self) -> float:
        default = 0.2 if self.sl_agent == "dex" else 0.1
        return default if self.noise_eps is None else self.noise_eps

    @property
    def needs_next_action(self) -> bool:
        return self.sl_agent == "dex" or self.sampler_type == "her_seq"


@dataclasses.dataclass(frozen=True)
class ScaledDexSettings:
    """DEX, scaled to the episodes"""

    start_training: int = setting(200, "Environment steps before the first update.", ge=0)
    utd_ratio: int = setting(
        4, "Batches for each environment step. An update reads two.", ge=1, le=1024
    )
    batch_size: int = setting(
        128, "Transitions in a batch, the agent's or the expert's.", ge=SkillSettings.k, le=65_536
    )
    hidden_dims: tuple[int, ...] = setting(
        (64, 64), "Half the units of each hidden layer.", min_length=1, max_length=MAX_LAYERS
    )
    tau: float = setting(0.05, "The target critics' Polyak step.", gt=0, le=1)
    learning_rate: float = setting(1e-3, "Adam's learning rate, for every network.", gt=0)
    aux_weight: float = setting(5.0, "The weight of the distance from the expert's action.", ge=0)

    def __post_init__(self) -> None:
        check_layers("hidden_dims", self.hidden_dims)


@dataclasses.dataclass(frozen=True)
class ViskillSettings(SkillSettings):
    """ViSkill"""

    skill_steps: int = setting(
        6_000_000,
        "Environment steps for all skills, before chaining.",
        ge=1,
        le=MAX_COUNT,
        used_if=Condition(lambda s: not s.skills, "where skills= loads the skills"),
    )
    skills: str | tuple[str, ...] | None = setting(
        None,
        "Loads the skills: a run with all of them, or runs that hold them in order.",
        kind="path",
    )
    ckpt_episode: Literal["latest", "best"] = setting(
        "latest", "Which policy of the runs in `skills` is loaded."
    )
    update_sl_agent: bool = setting(False, "The skills go on learning, from the chain's episodes.")

    sc_agent: Literal["sac", "awac", "sac_sil", "ddpg"] = setting(
        "sac_sil", "How the chain's subgoals are learned."
    )
    sc_update_epoch: int = setting(
        20, "The chain's updates for each subtask in a cycle.", ge=1, le=10_000
    )
    sc_actor_lr: float = setting(1e-4, "Adam's learning rate for the chain's actors.", gt=0)
    sc_critic_lr: float = setting(1e-4, "Adam's learning rate for the chain's critics.", gt=0)
    sc_soft_target_tau: float = setting(
        0.005, "The Polyak step of the chain's targets.", gt=0, le=1
    )
    raw_env_reward: bool = setting(
        True, "Values the last subgoal by the task's outcome, and not by the last skill's critic."
    )
    use_demo_buffer: bool = setting(True, "The chain learns from the demonstrations too.")
    normalize: bool = setting(
        False, "Standardises the states that the chain sees.", trained_in=True
    )
    init_temperature: float = setting(0.1, "`sac`: the initial temperature.", gt=0)
    temp_lr: float = setting(1e-4, "`sac`: the temperature's learning rate.", gt=0)
    lam: float = setting(
        1.0,
        "`awac`, `sac_sil`: the temperature of the advantage weights.",
        gt=0,
        used_if=_WITH_ADVANTAGES,
    )
    n_action_samples: int = setting(
        1,
        "`awac`, `sac_sil`: the policy samples in the advantage's baseline.",
        ge=1,
        le=256,
        used_if=_WITH_ADVANTAGES,
        advanced=True,
    )
    policy_delay: int | None = setting(
        30,
        "`sac_sil`: updates between the actor's steps to maximise Q. Null is never, as published.",
        ge=1,
        used_if=Condition(lambda s: s.sc_agent == "sac_sil", "with sc_agent={s.sc_agent}"),
    )
    sc_noise_eps: float = setting(
        0.01,
        "`ddpg`: the standard deviation of the noise on subgoals.",
        ge=0,
        used_if=Condition(lambda s: s.sc_agent == "ddpg", "with sc_agent={s.sc_agent}"),
        advanced=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ckpt_episode == "best" and not self.skills:
            raise InputError("ckpt_episode=best chooses among earlier runs' policies. Add skills=.")

    @property
    def skill_runs(self) -> tuple[str, ...]:
        return (self.skills,) if isinstance(self.skills, str) else self.skills or ()

    @property
    def chain_start(self) -> int:
        """The environment step at which the second stage begins."""
        return 0 if self.skills else self.skill_steps


METHODS = {
    name: Method(SkillSettings, built_in("skills"), {"sl_agent": agent}, _OPTIONS)
    for name, agent in _AGENTS.items()
} | {
    "dex_scaled": Method(ScaledDexSettings, built_in("skills", "scaled_dex"), inherits=False),
    "viskill": Method(ViskillSettings, built_in("skills", "viskill"), options=_OPTIONS),
}
