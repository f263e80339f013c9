"""SUNRISE's settings, with the names and defaults of its authors, and its three methods.

They are SUNRISE, its one-member baseline `sac`, and SUNRISE as ExPLORe's learner.
"""

import dataclasses
from typing import Literal

from acme_explore.agents.core.method import Method, built_in
from acme_explore.agents.explore.config import RelabelSettings
from acme_explore.agents.sac.config import BaseSacSettings
from acme_explore.config.settings import redeclared, setting
from acme_explore.errors import InputError

_BUILD = built_in("sunrise")
_SINGLE_SAC = {"num_ensemble": 1, "temperature": 0, "temperature_act": 0, "inference_type": 0}


@dataclasses.dataclass(frozen=True)
class SunriseSettings(BaseSacSettings):
    """SUNRISE"""

    start_training: int = setting(1000, "Steps of the untrained policies before updates.", ge=0)
    utd_ratio: int = redeclared(BaseSacSettings, "utd_ratio", 1)
    hidden_dims: tuple[int, ...] = redeclared(BaseSacSettings, "hidden_dims", (256, 256))
    target_entropy: float | None = setting(None, "By default minus the action size.")
    backup_entropy: bool = redeclared(BaseSacSettings, "backup_entropy", True)

    num_ensemble: int = setting(3, "Members, each a policy and two critics.", ge=1, le=64)
    ber_mean: float = setting(0.5, "The chance that a member trains on a transition.", ge=0, le=1)
    temperature: float = setting(
        20.0, "How sharply the Q-values' standard deviation lowers a backup's weight.", ge=0
    )
    temperature_act: float = setting(
        0.0, "Like `temperature`, for the weights in the actors' losses.", ge=0, advanced=True
    )
    inference_type: float = setting(
        0.0,
        "UCB's weight on the standard deviation. At 0, one random member acts per episode.",
        ge=0,
    )
    feedback_type: Literal[0, 1, 2, 3] = setting(
        1,
        "The standard deviation is over a member's critics (0, 2) or over all critics (1, 3). "
        "Weights fall to 0.5 (0, 1) or to 0 (2, 3).",
    )
    critic_layer_norm: bool = setting(False, "Bounds the critics away from the data, as in RLPD.")
    qf_lr: float | None = setting(
        None, "The critics' learning rate, if not `learning_rate`.", gt=0, advanced=True
    )
    reward_scale: float = setting(1.0, "Multiplies rewards in the critics' target.", gt=0)
    target_update_period: int = setting(
        1, "Updates between Polyak steps.", ge=1, le=10**9, advanced=True
    )
    use_automatic_entropy_tuning: bool = setting(
        True, "False keeps `init_temperature`.", advanced=True
    )

    @property
    def pools_critics(self) -> bool:
        """Whether the standard deviation is over all 2N critics, and not each member's two."""
        return self.feedback_type in (1, 3)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.inference_type and self.num_ensemble == 1:
            raise InputError(
                "inference_type chooses among the members' actions, and num_ensemble is 1. Set "
                "inference_type=0, or add members."
            )


@dataclasses.dataclass(frozen=True)
class SunriseExploreSettings(SunriseSettings, RelabelSettings):
    """SUNRISE under ExPLORe's relabeling"""

    critic_layer_norm: bool = redeclared(
        SunriseSettings, "critic_layer_norm", True, inherited=False
    )


METHODS = {
    "sunrise": Method(SunriseSettings, _BUILD),
    "sac": Method(SunriseSettings, _BUILD, fixed=_SINGLE_SAC),
    "sunrise_explore": Method(
        SunriseExploreSettings,
        _BUILD,
        fixed={"offline_relabel_type": "pred", "use_rnd_offline": True},
    ),
}
