"""A method: a named way to set up an algorithm."""

import dataclasses
import importlib
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from acme_explore.config.settings import Declaration

if TYPE_CHECKING:
    from acme_explore.agents.core.spec import AgentSpec
    from acme_explore.envs.task import Task


@dataclasses.dataclass(frozen=True)
class Method:
    """What `method=` selects.

    Attributes:
      settings: The frozen dataclass of the algorithm's own keys.
      build: Returns the `AgentSpec` for an instance of `settings` and a task.
      fixed: The values that define the method. Contradicting one is refused.
      options: Defaults for shared keys, or in which methods with one `settings` class differ.
      steps: Returns the `max_steps` that an instance of `settings` implies, if it does.
      variant_of: The built-in method whose presets and `by_method` values also apply to this one.
      inherits: False if no key of `settings` is taken from a file that names another method.
      online_method: For a method that only clones, the one that improves its policy.
    """

    settings: type
    build: Callable[[Any, "Task"], "AgentSpec"]
    fixed: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    steps: Callable[[Any], int | None] = lambda settings: None
    variant_of: str | None = None
    inherits: bool = True
    online_method: str | None = None

    @property
    def keys(self) -> set[str]:
        return {field.name for field in dataclasses.fields(self.settings)}

    @property
    def switches(self) -> set[str]:
        """The keys whose values never pass between this method and another's preset or file."""
        fields = dataclasses.fields(self.settings)
        own = (f.name for f in fields if not (self.inherits and Declaration.of(f).inherited))
        return {*self.fixed, *self.options, *own}


def built_in(folder: str, name: str = "build") -> Callable[[Any, "Task"], "AgentSpec"]:
    """Returns the function `name` of the `builder` module in `folder`.

    The module is imported at the first call, so that settings are checked before JAX is loaded.
    """

    def build(settings: Any, task: "Task") -> "AgentSpec":
        builder = importlib.import_module(f"acme_explore.agents.{folder}.builder")
        return getattr(builder, name)(settings, task)

    return build
