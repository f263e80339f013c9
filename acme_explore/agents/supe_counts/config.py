"""The settings of `supe_counts`. The defaults serve all tasks, and no preset changes them."""

import dataclasses
import math
from typing import Literal

from acme_explore.agents.core.method import Method, built_in
from acme_explore.agents.sac.config import SacSettings, StateSacSettings
from acme_explore.agents.supe.config import MAX_HORIZON
from acme_explore.config.settings import Condition, redeclared, setting
from acme_explore.errors import InputError

MOST_HELD_ACTIONS = 3
# These give the default `skill_horizon`.
_CHOICES_PER_EPISODE, _SHORTEST_LEARNED_SKILL, _LONGEST_SKILL = 75, 3, 8
_WITH_LEARNED_SKILLS = Condition(
    lambda s: s.learns_skills(s.task.spec.action_size), "without skills=learned"
)


@dataclasses.dataclass(frozen=True)
class SupeCountsSettings(StateSacSettings):
    """SUPE with counts"""

    start_training: int = redeclared(SacSettings, "start_training", 200)
    utd_ratio: int = redeclared(SacSettings, "utd_ratio", 4)
    batch_size: int = redeclared(SacSettings, "batch_size", 128)
    hidden_dims: tuple[int, ...] = redeclared(SacSettings, "hidden_dims", (64, 64))
    discount: float = redeclared(SacSettings, "discount", 0.98)
    tau: float = redeclared(SacSettings, "tau", 0.05)
    learning_rate: float = redeclared(SacSettings, "learning_rate", 1e-3)
    init_temperature: float = redeclared(SacSettings, "init_temperature", 0.03)
    num_qs: int = redeclared(SacSettings, "num_qs", 2)
    num_min_qs: int = redeclared(SacSettings, "num_min_qs", 1)

    skill_horizon: int | None = setting(
        None,
        "By default 1 step for each 75 of an episode, up to 8.",
        ge=1,
        le=MAX_HORIZON,
    )
    coeff: float = setting(1.0, "The bonus of a state that was never visited.", ge=0)
    tile_width: float = setting(
        4.0, "A tile's width, in the prior's usual travel during one skill.", gt=0
    )
    online_bonus: bool = setting(True, "Online transitions get the bonus too.")
    fade_bonus: bool = setting(False, "The bonus falls while rewards keep coming.")
    best_rows: int = setting(
        4,
        "Transitions in the reward model's minibatch that are sampled for a high reward.",
        ge=0,
        le=256,
    )
    skills: Literal["held", "learned"] | None = setting(
        None,
        f"By default `held` if an action has up to {MOST_HELD_ACTIONS} values, and else `learned`.",
    )
    vae_steps: int = setting(
        10_000, "Updates that pre-train the skills.", ge=1, le=10**8, used_if=_WITH_LEARNED_SKILLS
    )
    kl_coef: float = setting(
        0.3,
        "The weight of the KL term in the auto-encoder's loss.",
        ge=0,
        used_if=_WITH_LEARNED_SKILLS,
    )
    slow_tiles: bool = setting(
        True,
        "With learned skills, tiles cut mostly along the values that change slowly.",
        used_if=_WITH_LEARNED_SKILLS,
    )
    standardize_observations: bool = setting(
        True, "Observations are measured in the prior data's units, and not in their own."
    )
    normalize_rewards: bool = setting(
        True, "Rewards are scaled so that the lowest seen is -1 and the highest 0."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.batch_size < (least := max(2, self.best_rows)):
            raise InputError(
                f"batch_size={self.batch_size} must hold a prior transition and an online one, "
                f"and best_rows={self.best_rows}. Raise it to {least} or more."
            )

    def learns_skills(self, action_size: int) -> bool:
        return self.skills == "learned" if self.skills else action_size > MOST_HELD_ACTIONS

    def horizon(self, action_size: int, episode_steps: int) -> int:
        """Returns the steps that a skill lasts."""
        shortest = _SHORTEST_LEARNED_SKILL if self.learns_skills(action_size) else 1
        by_episode = max(shortest, math.ceil(episode_steps / _CHOICES_PER_EPISODE))
        return self.skill_horizon or min(_LONGEST_SKILL, by_episode)


# The labelers run in the learner, since a stale bonus would send the agent back to where it has
# just been.
METHODS = {
    "supe_counts": Method(
        SupeCountsSettings, built_in("supe_counts"), options={"labelers": "learner"}, inherits=False
    )
}
