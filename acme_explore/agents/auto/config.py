"""`auto`'s settings and its method. The defaults serve all tasks, and no preset changes them."""

import dataclasses
from typing import TYPE_CHECKING, Any, Literal

from acme_explore.agents.auto.choices import fit_to_prior, fit_to_task
from acme_explore.agents.core.method import Method
from acme_explore.agents.skills import config as skills
from acme_explore.agents.supe_counts import config as supe_counts
from acme_explore.config.settings import setting

if TYPE_CHECKING:
    from acme_explore.agents.core.spec import AgentSpec
    from acme_explore.envs.task import Task

_DEX, _COUNTS = skills.METHODS["dex_scaled"], supe_counts.METHODS["supe_counts"]
HINDSIGHT_KEYS = {"skills", *_DEX.keys}  # The only settings that `skills=hindsight` reads.


@dataclasses.dataclass(frozen=True)
class AutoSettings(supe_counts.SupeCountsSettings):
    """Auto"""

    skills: Literal["held", "learned", "hindsight"] | None = setting(
        None,
        f"By default `held` if an action has up to {supe_counts.MOST_HELD_ACTIONS} values. "
        "Otherwise `hindsight` with goals, and else `learned` unless the data is random.",
    )
    aux_weight: float | None = setting(
        None,
        "`hindsight`: the pull towards the data's actions. By default 5, or 0 if random.",
        ge=0,
    )


def _build(settings: AutoSettings, task: "Task") -> "AgentSpec":
    method = _DEX if settings.skills == "hindsight" else _COUNTS
    values: dict[str, Any] = {key: getattr(settings, key) for key in method.keys}
    return method.build(method.settings(**{k: v for k, v in values.items() if v is not None}), task)


_OPTIONS = dataclasses.asdict(AutoSettings()) | {"labelers": "learner"}
_EARLIER = {"skills": "held", "normalize_rewards": False, "aux_weight": None}

METHODS = {
    "auto": Method(
        AutoSettings,
        _build,
        options=_OPTIONS,
        earlier_defaults=_EARLIER,
        fit_to_task=fit_to_task,
        fit_to_prior=fit_to_prior,
    )
}
