"""SAC's settings, with RLPD's defaults for state observations."""

import dataclasses
from typing import Literal

from acme_explore.config.settings import (
    MAX_LAYER_SIZE,
    MAX_LAYERS,
    WITH_PIXELS,
    Condition,
    check_layers,
    redeclared,
    setting,
)
from acme_explore.errors import InputError

_NEVER = Condition(lambda s: False, "in a method that takes no images")


@dataclasses.dataclass(frozen=True)
class BaseSacSettings:
    """SAC"""

    start_training: int = setting(5000, "Steps of uniform actions before updates start.", ge=0)
    utd_ratio: int = setting(20, "Critic updates per environment step.", ge=1, le=1024)
    batch_size: int = setting(256, "Transitions in a minibatch.", ge=1, le=65_536)
    hidden_dims: tuple[int, ...] = setting(
        (256, 256, 256), "Hidden layers of every network.", min_length=1, max_length=MAX_LAYERS
    )
    discount: float = setting(0.99, "The discount, gamma.", ge=0, le=1)
    tau: float = setting(0.005, "The target critics' Polyak step.", gt=0, le=1)
    learning_rate: float = setting(3e-4, "Adam's learning rate, for every network.", gt=0)
    init_temperature: float = setting(1.0, "The initial entropy weight, alpha.", gt=0)
    target_entropy: float | None = setting(
        None, "The entropy that alpha is tuned to. By default minus half the action size."
    )
    backup_entropy: bool = setting(False, "Includes the entropy term in the critics' target.")

    def __post_init__(self) -> None:
        check_layers("hidden_dims", self.hidden_dims)


@dataclasses.dataclass(frozen=True)
class SacSettings(BaseSacSettings):
    """RLPD's critics and encoder"""

    num_qs: int = setting(10, "Critics in the ensemble.", ge=1, le=256)
    num_min_qs: int = setting(2, "Target critics sampled for each target's minimum.", ge=1)
    critic_residual: bool = setting(
        False, "Makes each of the critics' `hidden_dims` a residual block of two layers."
    )
    critic_dropout: float = setting(0.0, "The dropout rate of the critics' layers.", ge=0, lt=1)
    critic_weight_decay: float = setting(0.0, "AdamW's decay of the critics' weights.", ge=0)
    encoder_channels: tuple[int, ...] = setting(
        (32, 64, 128, 256),
        "`pixels`: the channels of the 3 x 3 convolutions, which have stride 2.",
        min_length=1,
        max_length=MAX_LAYERS,
        used_if=WITH_PIXELS,
    )
    encoder_features: int = setting(
        50,
        "`pixels`: the units of the layer after the convolutions.",
        ge=2,
        le=MAX_LAYER_SIZE,
        used_if=WITH_PIXELS,
    )
    crop_padding: int = setting(
        4, "`pixels`: the most that DrQ shifts an image.", ge=0, le=256, used_if=WITH_PIXELS
    )
    compute_dtype: Literal["float32", "bfloat16"] = setting(
        "float32",
        "The type of the critics' and reward model's hidden products. Weights stay float32.",
    )
    policy_tau: float = setting(
        1.0, "The acting policy's Polyak step. Below 1, it is an average of the actor.", gt=0, le=1
    )
    bc_coeff: float = setting(
        0.0, "The weight of cloning prior actions in the actor's loss.", ge=0, inherited=False
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_layers("encoder_channels", self.encoder_channels)
        if self.num_min_qs > self.num_qs:
            raise InputError(
                f"num_min_qs={self.num_min_qs} is more than num_qs={self.num_qs}. "
                "Lower the first or raise the second."
            )
        if self.critic_residual and len(set(self.hidden_dims)) > 1:
            raise InputError(
                f"critic_residual needs hidden_dims of one size, not {list(self.hidden_dims)}."
            )


@dataclasses.dataclass(frozen=True)
class StateSacSettings(SacSettings):
    """SAC, for a method that takes no images"""

    encoder_channels: tuple[int, ...] = redeclared(SacSettings, "encoder_channels", used_if=_NEVER)
    encoder_features: int = redeclared(SacSettings, "encoder_features", used_if=_NEVER)
    crop_padding: int = redeclared(SacSettings, "crop_padding", used_if=_NEVER)
