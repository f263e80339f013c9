"""A method: a named way to set up an algorithm."""

import dataclasses
import importlib
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from acme_explore.agents.core.spec import AgentSpec
    from acme_explore.envs.task import Task


class PriorSummary(NamedTuple):
    """What a method may know of the prior data when it chooses its settings.

    Attributes:
      longest_episode: The most transitions that some episode of every source has.
      action_predictability: The share of the actions' variance that a linear fit to the state and
        the last action explains, in the most predictable source.
    """

    longest_episode: int
    action_predictability: float


@dataclasses.dataclass(frozen=True)
class Method:
    """What `method=` selects.

    Attributes:
      settings: The frozen dataclass of the algorithm's own keys.
      build: Returns the `AgentSpec` for an instance of `settings` and a task.
      fixed: The values that define the method. Contradicting one is refused.
      options: Defaults that may be changed, but are never inherited from another method's file.
      steps: Returns the `max_steps` that an instance of `settings` implies, if it does.
      variant_of: The built-in method whose presets and `by_method` values also apply to this one.
      earlier_defaults: The values with which a run was trained, if its stored config lacks the key.
      fit_to_task: Takes the settings and the task, and returns the settings to change. A run stores
        the result, so that its readers need not measure the environment.
      fit_to_prior: Takes the settings, their agent spec and the prior data of a new run. Returns
        the settings to change for that data with the reason, or None. The keys that either changes
        must be in `earlier_defaults`, so that a resumed run keeps them.
    """

    settings: type
    build: Callable[[Any, "Task"], "AgentSpec"]
    fixed: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    steps: Callable[[Any], int | None] = lambda settings: None
    variant_of: str | None = None
    earlier_defaults: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    fit_to_task: Callable[[Any, "Task"], dict] | None = None
    fit_to_prior: Callable[[Any, "AgentSpec", PriorSummary], tuple[dict, str] | None] | None = None

    @property
    def keys(self) -> set[str]:
        return {field.name for field in dataclasses.fields(self.settings)}


def built_in(folder: str, name: str = "build") -> Callable[[Any, "Task"], "AgentSpec"]:
    """Returns the function `name` of the `builder` module in `folder`.

    The module is imported at the first call, so that settings are checked before JAX is loaded.
    """

    def build(settings: Any, task: "Task") -> "AgentSpec":
        builder = importlib.import_module(f"acme_explore.agents.{folder}.builder")
        return getattr(builder, name)(settings, task)

    return build
