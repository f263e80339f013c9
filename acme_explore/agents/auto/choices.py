"""The rule by which `auto` chooses a method."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from acme_explore.agents.supe_counts.config import MOST_HELD_ACTIONS, SupeCountsSettings
from acme_explore.config.settings import MAX_COUNT, Choice, Config
from acme_explore.specs.task_spec import ACHIEVED, DESIRED, STATE

if TYPE_CHECKING:
    from acme_explore.envs.task import Task

_LEAST_PREDICTABILITY = 0.05


class PriorSummary(NamedTuple):
    """What the rule knows of the prior data.

    The fields with defaults are measured on the data. Until it is read, and on a robot's own host,
    they have these defaults, which describe the best case.

    Attributes:
      has_labels: Whether the user has asked for some of the data's labels to be used.
      is_pooled: Whether all of it is named by `prior` and has no weights. A method that holds whole
        episodes takes neither `from_run` nor `prior_weights`.
      longest_episode: The most transitions that some episode of every source has.
      action_predictability: The share of the actions' variance that a linear fit to the state and
        the last action explains, in the most predictable source.
    """

    has_actions: bool
    has_labels: bool
    is_pooled: bool
    longest_episode: int = MAX_COUNT
    action_predictability: float = 1.0

    @classmethod
    def unread(cls, config: Config) -> "PriorSummary | None":
        """Returns what the settings say of the data, or None if they name none."""
        if not config.prior_names:
            return None
        is_pooled = not (config.run.earlier_runs or config.prior.prior_weights)
        return cls(config.prior.prior_actions, config.prior.has_labels, is_pooled)

    @property
    def looks_random(self) -> bool:
        return self.action_predictability < _LEAST_PREDICTABILITY


def candidates(
    task: "Task", prior: PriorSummary | None, stated: Mapping[str, Any]
) -> Iterator[Choice]:
    """Yields the methods that can train on the task and its data, the best first.

    The last one must not depend on what is measured on the data. None may have defaults for the
    task's or the prior's settings, since both have been loaded by now.

    Args:
      stated: The algorithms' keys that the user has set, unchecked. The run gets the first
        candidate that has them all.
    """
    if prior is None:
        yield Choice("online_rnd", {}, "there is no prior data")
    elif not prior.has_actions:
        yield Choice("explore_bco", {}, "the prior data has no actions")
    elif obstacle := _obstacle_to_skills(task, prior):
        yield Choice("explore", {}, obstacle)
    else:
        if _has_goals_to_reach(task) and prior.is_pooled:
            yield _hindsight(prior, stated)
        yield _skills(task, prior, stated)
        yield Choice("explore", {}, "it takes any prior data")


def _obstacle_to_skills(task: "Task", prior: PriorSummary) -> str | None:
    if task.spec.pixels:
        return "the observations hold images"
    if prior.has_labels:
        return "the data's labels are of single steps"
    if task.settings.control_hz and task.settings.has_operator:
        return "an operator may take over for single steps"
    if not task.states_time_limit:
        return "the faster methods need a time limit. To allow them, set max_episode_steps"
    return None


def _has_goals_to_reach(task: "Task") -> bool:
    """Returns whether a body with many actions has goals with a radius, which DEX accepts."""
    options = task.settings
    return bool(
        task.spec.action_size > MOST_HELD_ACTIONS
        and set(task.spec.observation_keys or ()) == {STATE, ACHIEVED, DESIRED}
        and task.goal_criterion.radius
        and not (task.task_info.chain or options.reward_shift or options.noise_flag)
    )


def _hindsight(prior: PriorSummary, stated: Mapping[str, Any]) -> Choice:
    reason = "the environment has goals"
    if prior.looks_random and "aux_weight" not in stated:
        # Guidance by random actions would pull the policy towards their mean.
        reason += ", and the prior's actions look random"
        return Choice("dex_scaled", {"aux_weight": 0.0}, reason)
    return Choice("dex_scaled", {}, reason)


def _skills(task: "Task", prior: PriorSummary, stated: Mapping[str, Any]) -> Choice:
    if "skills" in stated:
        return Choice("supe_counts", {}, f"the settings ask for {stated['skills']} skills")
    actions, horizon = task.spec.action_size, stated.get("skill_horizon")
    if not isinstance(horizon, int):
        horizon = SupeCountsSettings().horizon(actions, task.episode_steps)
    if actions <= MOST_HELD_ACTIONS:
        skills, reason = "held", f"an action has at most {MOST_HELD_ACTIONS} values"
    elif prior.longest_episode < horizon:
        skills, reason = "held", "the prior's episodes are too short to learn skills from"
    elif prior.looks_random:  # An auto-encoder would decode every skill to the same action.
        skills, reason = "held", "the prior's actions look random, and hold no skills to learn"
    else:
        skills, reason = "learned", f"an action has {actions} values, too many to hold one"
    return Choice("supe_counts", {"skills": skills}, reason)
