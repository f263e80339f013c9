"""A method: a named way to set up an algorithm."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from acme_explore.agents.recipe import Recipe
    from acme_explore.envs.task import Task


@dataclasses.dataclass(frozen=True)
class Method:
    """What `method=` selects.

    Attributes:
      settings: The frozen dataclass of the algorithm's own keys.
      build: Returns the recipe for an instance of `settings` and a task.
      fixed: The values that define the method. Contradicting one is refused.
      options: Defaults that may be changed, but are never inherited from another method's file.
    """

    settings: type
    build: Callable[[Any, "Task"], "Recipe"]
    fixed: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
