"""`auto`'s settings. Its defaults were chosen once, and no preset changes them.

`auto`, which takes none of its settings from another method's preset.
"""

import dataclasses
from typing import Any

from acme_explore.agents.method import Method, built_in
from acme_explore.agents.sac.config import SacSettings
from acme_explore.agents.supe.config import MAX_HORIZON
from acme_explore.config.settings import setting
from acme_explore.errors import InputError


def _sacs(key: str, default: Any) -> Any:
    (field,) = (field for field in dataclasses.fields(SacSettings) if field.name == key)
    return dataclasses.field(default=default, metadata=field.metadata)


@dataclasses.dataclass(frozen=True)
class AutoSettings(SacSettings):
    """Auto"""

    start_training: int = _sacs("start_training", 200)
    utd_ratio: int = _sacs("utd_ratio", 4)
    batch_size: int = _sacs("batch_size", 128)
    hidden_dims: tuple[int, ...] = _sacs("hidden_dims", (64, 64))
    discount: float = _sacs("discount", 0.98)
    tau: float = _sacs("tau", 0.05)
    learning_rate: float = _sacs("learning_rate", 1e-3)
    init_temperature: float = _sacs("init_temperature", 0.03)
    num_qs: int = _sacs("num_qs", 2)
    num_min_qs: int = _sacs("num_min_qs", 1)

    skill_horizon: int | None = setting(
        None,
        "Steps for which an action is held. By default 1 for each 75 of an episode, up to 8.",
        ge=1,
        le=MAX_HORIZON,
    )
    coeff: float = setting(1.0, "The bonus of a place that was never visited.", ge=0)
    tile_width: float = setting(
        4.0, "The size of a place, in the prior's usual travel during one held action.", gt=0
    )
    online_bonus: bool = setting(True, "Online rows get the bonus too.")
    fade_bonus: bool = setting(True, "The bonus falls while rewards keep coming.")
    best_rows: int = setting(
        4, "Rows of the reward model's minibatch that are drawn for a high reward.", ge=0, le=256
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.batch_size < (least := max(2, self.best_rows)):
            raise InputError(
                f"batch_size={self.batch_size} must hold a prior row and an online one, and "
                f"best_rows={self.best_rows}. Raise it to {least} or more."
            )


# A label that is some hundred steps old would send the agent back to where it has just been.
_OWN = dataclasses.asdict(AutoSettings()) | {"labelers": "learner"}

METHODS = {"auto": Method(AutoSettings, built_in("auto"), options=_OWN)}
