"""The settings of `supe_counts`. The defaults serve all tasks, and no preset changes them."""

import dataclasses
import math
from typing import Any, Literal

from acme_explore.agents.core.method import Method, built_in
from acme_explore.agents.sac.config import SacSettings
from acme_explore.agents.supe.config import MAX_HORIZON
from acme_explore.config.settings import setting
from acme_explore.errors import InputError

MOST_HELD_ACTIONS = 3
# These give the default `skill_horizon`.
_CHOICES_PER_EPISODE, _SHORTEST_LEARNED_SKILL, _LONGEST_SKILL = 75, 3, 8


def _sac_setting(key: str, default: Any) -> Any:
    """Returns SAC's setting `key` with another default, and the same description and limits."""
    (field,) = (field for field in dataclasses.fields(SacSettings) if field.name == key)
    return dataclasses.field(default=default, metadata=field.metadata)


@dataclasses.dataclass(frozen=True)
class SupeCountsSettings(SacSettings):
    """SUPE with counts"""

    start_training: int = _sac_setting("start_training", 200)
    utd_ratio: int = _sac_setting("utd_ratio", 4)
    batch_size: int = _sac_setting("batch_size", 128)
    hidden_dims: tuple[int, ...] = _sac_setting("hidden_dims", (64, 64))
    discount: float = _sac_setting("discount", 0.98)
    tau: float = _sac_setting("tau", 0.05)
    learning_rate: float = _sac_setting("learning_rate", 1e-3)
    init_temperature: float = _sac_setting("init_temperature", 0.03)
    num_qs: int = _sac_setting("num_qs", 2)
    num_min_qs: int = _sac_setting("num_min_qs", 1)

    skill_horizon: int | None = setting(
        None,
        "The steps that a skill lasts. By default 1 for each 75 of an episode, up to 8.",
        ge=1,
        le=MAX_HORIZON,
    )
    coeff: float = setting(1.0, "The bonus of a state that was never visited.", ge=0)
    tile_width: float = setting(
        4.0, "A tile's width, in the prior's usual travel during one skill.", gt=0
    )
    online_bonus: bool = setting(True, "Online transitions get the bonus too.")
    fade_bonus: bool = setting(True, "The bonus falls while rewards keep coming.")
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
    vae_steps: int = setting(10_000, "Updates that pre-train learned skills.", ge=1, le=10**8)
    kl_coef: float = setting(0.3, "The weight of the KL term in the skills' loss.", ge=0)
    slow_tiles: bool = setting(
        True, "With learned skills, tiles cut mostly along the values that change slowly."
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


# Every default is an option, so that none is inherited from another method's preset. The labelers
# run in the learner, since a stale bonus would send the agent back to where it has just been.
_OPTIONS = dataclasses.asdict(SupeCountsSettings()) | {"labelers": "learner"}

METHODS = {"supe_counts": Method(SupeCountsSettings, built_in("supe_counts"), options=_OPTIONS)}
