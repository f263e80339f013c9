"""The planner's settings and its method. The defaults serve all tasks."""

import dataclasses

from acme_explore.agents.core.method import Method, built_in
from acme_explore.config.settings import MAX_LAYERS, check_layers, setting


@dataclasses.dataclass(frozen=True)
class PlannerSettings:
    """Planner"""

    hidden_dims: tuple[int, ...] = setting(
        (128, 128, 128), "Hidden layers of every network.", min_length=1, max_length=MAX_LAYERS
    )
    clone_steps: int | None = setting(
        None,
        "The clone's updates at the start. By default 700 for each value of the observation, from "
        "3,000 to 20,000.",
        ge=1,
        le=100_000,
    )

    def __post_init__(self) -> None:
        check_layers("hidden_dims", self.hidden_dims)


METHODS = {"planner": Method(PlannerSettings, built_in("planner"), inherits=False)}
