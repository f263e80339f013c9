"""Chooses `auto`'s skills from the task's spaces, and from what the prior data holds."""

from typing import TYPE_CHECKING, Any

from acme_explore.agents.core.method import PriorSummary
from acme_explore.agents.supe_counts.config import MOST_HELD_ACTIONS
from acme_explore.specs.task_spec import ACHIEVED, DESIRED, STATE

if TYPE_CHECKING:
    from acme_explore.agents.core.spec import AgentSpec
    from acme_explore.envs.task import Task

_LEAST_PREDICTABILITY = 0.05


def fit_to_task(settings: Any, task: "Task") -> dict[str, Any]:
    """Chooses hindsight for many actions and goals with a radius, unless DEX would refuse them."""
    options = task.settings
    suits = (
        task.spec.action_size > MOST_HELD_ACTIONS
        and set(task.spec.observation_keys or ()) == {STATE, ACHIEVED, DESIRED}
        and task.goal_criterion.radius
        and task.states_time_limit
        and not (task.task_info.chain or options.reward_shift or options.noise_flag)
    )
    return {"skills": "hindsight"} if suits and not settings.skills else {}


def fit_to_prior(
    settings: Any, agent_spec: "AgentSpec", prior: PriorSummary
) -> tuple[dict[str, Any], str] | None:
    """Stops relying on the data's actions if they hold no skills.

    An auto-encoder that is trained on random actions decodes every skill to the same action, and
    guidance by random actions pulls the policy towards their mean.
    """
    looks_random = prior.action_predictability < _LEAST_PREDICTABILITY
    if settings.skills == "hindsight" and settings.aux_weight is None and looks_random:
        return {"aux_weight": 0.0}, "The prior's actions look random, and cannot guide the policy"
    transform = agent_spec.transform
    if settings.skills or not transform:
        return None
    if transform.refusal(prior.longest_episode):
        return {"skills": "held"}, "The prior's episodes are too short to learn skills from"
    learns_skills = len(agent_spec.stages) > 1
    if learns_skills and looks_random:
        return {"skills": "held"}, "The prior's actions look random, and hold no skills to learn"
    return None
