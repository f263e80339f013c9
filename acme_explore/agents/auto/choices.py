"""The rule by which `auto` chooses a method."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from acme_explore.agents.registry import find_method
from acme_explore.agents.sac.config import BaseSacSettings
from acme_explore.agents.supe_counts.config import MOST_HELD_ACTIONS, SupeCountsSettings
from acme_explore.config.settings import MAX_COUNT, Choice, Config
from acme_explore.specs.task_spec import ACHIEVED, DESIRED, STATE

if TYPE_CHECKING:
    from acme_explore.envs.task import Task

_LEAST_PREDICTABILITY = 0.05
_LEAST_PREDICTABILITY_FOR_ROUTES = 0.015  # Random actions have 0, and a thin maze's turns 0.03.
_LEAST_STEADINESS = 0.7  # Bodies in mazes have 0.9 or more, and objects that are moved about 0.3.
_MOST_COORDINATES, _WIDE_SPREAD = 3, 3.0
_SHORTEST_MOVE = 8  # Steps. Scout's clone predicts so many, and a heading needs about as many.

START_TRAINING = 1000
_SMALL_SAC = {
    "hidden_dims": [64, 64],
    "rnd_features": 64,
    "num_qs": 2,
    "num_min_qs": 1,
    "utd_ratio": 2,
    "batch_size": 128,
    "learning_rate": 1e-3,
    "tau": 0.02,
    "init_temperature": 0.1,
}
# As in the point mazes' presets. At the paper's values, small networks' bonus vanishes early.
_BONUS = {"use_rnd_online": True, "coeff": 5.0, "rnd_learning_rate": 7e-5}


class PriorSummary(NamedTuple):
    """What the rule knows of the prior data, and of the rewards that it lacks.

    The fields with defaults are measured. Until then, and on a robot's own host, they have these
    defaults, which describe an arm with useful data.

    Attributes:
      has_labels: Whether the user has asked for some of the data's labels to be used.
      is_pooled: Whether it has no `prior_weights`, which a method of whole episodes refuses.
      has_runs: Whether some of it comes from `from_run`, which is no demonstration.
      longest_episode: The most transitions that some episode of every source has.
      action_predictability: The share of the actions' variance that a linear fit to the state and
        the last action explains, in the most predictable source.
      slow_features: How many directions of the state are about as slow as the slowest.
      steadiness: The median distance that those cover in a few steps, over its root mean square.
      spread: How far they range, in the latter unit.
      has_many_scenes: Whether some value, such as a goal, changes only between episodes.
      has_sparse_rewards: Whether the environment's reward only marks success.
    """

    has_actions: bool
    has_labels: bool
    is_pooled: bool
    has_runs: bool = False
    longest_episode: int = MAX_COUNT
    action_predictability: float = 1.0
    slow_features: int = 1
    steadiness: float = 0.0
    spread: float = 0.0
    has_many_scenes: bool = False
    has_sparse_rewards: bool = True

    @classmethod
    def unread(cls, config: Config) -> "PriorSummary | None":
        """Returns what the settings say of the data, or None if they name none."""
        if not config.prior_names:
            return None
        prior, has_runs = config.prior, bool(config.run.earlier_runs)
        return cls(prior.prior_actions, prior.has_labels, not prior.prior_weights, has_runs)

    @property
    def looks_random(self) -> bool:
        return self.action_predictability < _LEAST_PREDICTABILITY

    @property
    def travels(self) -> bool:
        """Whether the slowest values are a position that keeps changing. Objects mostly rest."""
        return self.slow_features <= _MOST_COORDINATES and self.steadiness >= _LEAST_STEADINESS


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
    if stated.get("base_policy"):
        yield Choice("scout", {}, "there is a base policy to correct")
    elif prior is None:
        yield _small("online_rnd", "there is no prior data")
    elif not prior.has_actions:
        yield _small("explore_bco", "the prior data has no actions")
    elif task.spec.pixels:
        yield _small("explore", "the observations hold images")
    else:
        obstacle = _obstacle_to_skills(task, prior)
        if _has_goals_to_reach(task) and prior.is_pooled and not (obstacle or prior.has_runs):
            yield _hindsight(prior, stated)
        if prior.has_sparse_rewards and prior.is_pooled and prior.longest_episode >= _SHORTEST_MOVE:
            yield from _cloning(task, prior)
        if not obstacle:
            yield _skills(task, prior, stated)
        yield _small("explore", obstacle or "it takes any prior data")


def for_cpu(name: str, start_training: int = START_TRAINING) -> dict[str, Any]:
    """Returns the values for a method whose defaults are a paper's SAC, and else none."""
    method = find_method(name)
    if not issubclass(method.settings, BaseSacSettings):  # The others mean other things by them.
        return {}
    values = _SMALL_SAC | {"start_training": start_training, "labeler_start": start_training}
    values = {key: value for key, value in values.items() if key in method.keys - method.switches}
    return values | (_BONUS if name in ("explore", "explore_bco") else {})


def _small(name: str, reason: str) -> Choice:
    """At its paper's size, such a method takes about three steps a second on a CPU."""
    return Choice(name, for_cpu(name), reason)


def _cloning(task: "Task", prior: PriorSummary) -> Iterator[Choice]:
    """Yields the planner or scout, if one suits. Both stay near the data, and seek a success."""
    has_many_goals = prior.has_many_scenes or DESIRED in (task.spec.observation_keys or ())
    if prior.travels and not has_many_goals:
        if prior.action_predictability >= _LEAST_PREDICTABILITY_FOR_ROUTES:
            yield Choice("planner", {}, "the prior data travels from place to place")
    # Scout joins no episodes into a long route, and the planner has only one goal.
    elif not (prior.looks_random or (prior.travels and prior.spread >= _WIDE_SPREAD)):
        yield Choice("scout", {}, "the reward marks success, and the prior data has moves to clone")


def _obstacle_to_skills(task: "Task", prior: PriorSummary) -> str | None:
    if prior.has_labels:
        return "the data's labels are of single steps"
    if task.settings.control_hz and task.settings.has_operator:
        return "an operator may take over for single steps"
    if not task.states_time_limit:
        return "skills need a time limit. To allow them, set max_episode_steps"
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
