"""Scout's settings and its method. The defaults serve all tasks, and no preset changes them."""

import dataclasses

from acme_explore.agents.core.method import Method, built_in
from acme_explore.config.settings import MAX_LAYERS, check_layers, redeclared, setting


@dataclasses.dataclass(frozen=True)
class ScoutSettings:
    """Scout"""

    hidden_dims: tuple[int, ...] = setting(
        (96, 96), "Hidden layers of every network.", min_length=1, max_length=MAX_LAYERS
    )
    discount: float = setting(0.985, "The discount of a success, for each step.", gt=0, lt=1)
    learning_rate: float = setting(
        1e-3, "Adam's rate for the critics. The clone has twice that, and the edit 0.3 times.", gt=0
    )
    open_loop_steps: int = setting(
        4, "The actions that are taken for each observation.", ge=1, le=64
    )
    clone_steps: int | None = setting(
        None,
        "The clone's updates at the start. By default a tenth of the data, from 3,000 to 10,000.",
        ge=1,
        le=100_000,
    )
    action_noise: float = setting(
        0.5, "The mean standard deviation of exploration, in units of the clone's error.", ge=0
    )
    edit_bound: float = setting(
        1.0, "The largest edit of an action, in units of the clone's error.", ge=0
    )
    input_penalty: float = setting(
        1.0, "Scales the group lasso by which the networks ignore needless inputs.", ge=0
    )
    input_noise: float = setting(
        0.75,
        "The noise on the clone's inputs is this over the fourth root of the steps cloned, and at "
        "least 0.03. A hand's joints get 3.5 times as much.",
        ge=0,
    )
    differences: int = setting(
        6, "The most differences between two observed values that become inputs too.", ge=0, le=64
    )
    prediction_weight: float = setting(
        1.0, "The weight of the critics' second task, which is to predict the next state.", ge=0
    )

    base_policy: str | None = setting(
        None,
        "A frozen policy to correct: an `.onnx` or `.npz` file, a run, or `module:function`.",
        kind="path",
        trained_in=True,
        added_later=True,
    )

    def __post_init__(self) -> None:
        check_layers("hidden_dims", self.hidden_dims)


@dataclasses.dataclass(frozen=True)
class CloneSettings:
    """Scout's clone alone"""

    hidden_dims: tuple[int, ...] = redeclared(ScoutSettings, "hidden_dims")
    discount: float = redeclared(ScoutSettings, "discount")
    learning_rate: float = redeclared(ScoutSettings, "learning_rate")
    open_loop_steps: int = redeclared(ScoutSettings, "open_loop_steps", 2)
    input_penalty: float = redeclared(ScoutSettings, "input_penalty")
    input_noise: float = redeclared(ScoutSettings, "input_noise")
    differences: int = redeclared(ScoutSettings, "differences")

    def __post_init__(self) -> None:
        check_layers("hidden_dims", self.hidden_dims)


METHODS = {
    "scout": Method(ScoutSettings, built_in("scout"), inherits=False),
    "clone": Method(
        CloneSettings,
        built_in("scout", "clone"),
        options={"max_steps": 2500, "actors": 1},
        inherits=False,
        online_method="scout",
    ),
}
