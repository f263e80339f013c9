"""SUPE's settings and its method, with the paper's defaults."""

import dataclasses
from typing import Literal

from acme_explore.agents.core.method import Method, built_in
from acme_explore.agents.explore.config import RelabelSettings
from acme_explore.agents.sac.config import StateSacSettings
from acme_explore.config.settings import MAX_LAYERS, check_layers, redeclared, setting
from acme_explore.errors import InputError

MAX_HORIZON = 64


@dataclasses.dataclass(frozen=True)
class AutoencoderSettings:
    """SUPE's auto-encoder"""

    skill_dim: int = setting(8, "The size of the latent skill vector.", ge=1, le=256)
    kl_coef: float = setting(0.1, "The weight of the KL term in the auto-encoder's loss.", ge=0)
    vae_hidden_dims: tuple[int, ...] = setting(
        (256, 256),
        "The layers of the skills' encoder (GRUs), prior and decoder.",
        min_length=1,
        max_length=MAX_LAYERS,
    )
    vae_steps: int = setting(1_000_000, "Updates that pre-train the skills.", ge=1, le=10**8)
    vae_batch_size: int = setting(256, "Windows in each pre-training batch.", ge=1, le=65_536)
    vae_learning_rate: float = setting(3e-4, "Adam's learning rate in pre-training.", gt=0)
    standardize_observations: bool = setting(
        False, "The skills and SAC see observations less the prior's mean, over its deviation."
    )
    vae_encoder_dims: tuple[int, ...] | None = setting(
        None,
        "Other layers for the encoder alone, whose GRUs take most of pre-training's time.",
        min_length=1,
        max_length=MAX_LAYERS,
    )


@dataclasses.dataclass(frozen=True)
class SupeSettings(AutoencoderSettings, RelabelSettings, StateSacSettings):
    """SUPE"""

    # SUPE starts from the paper's bonus, temperature and discount on any preset.
    offline_relabel_type: Literal["pred", "min", "gt"] = redeclared(
        RelabelSettings, "offline_relabel_type", inherited=False
    )
    use_rnd_offline: bool = redeclared(RelabelSettings, "use_rnd_offline", True)
    use_rnd_online: bool = redeclared(RelabelSettings, "use_rnd_online", True)
    coeff: float = redeclared(RelabelSettings, "coeff", 8.0, inherited=False)
    init_temperature: float = redeclared(RelabelSettings, "init_temperature", 0.05, inherited=False)
    discount: float = redeclared(RelabelSettings, "discount", inherited=False)

    skill_horizon: int = setting(
        4, "The steps that a skill lasts. `discount` counts skills.", ge=1, le=MAX_HORIZON
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_layers("vae_hidden_dims", self.vae_hidden_dims)
        check_layers("vae_encoder_dims", self.vae_encoder_dims or ())
        if self.offline_relabel_type == "gt" or self.infer_actions:
            raise InputError(
                "Skills are learned from the data's actions, and never from its rewards. Set "
                "offline_relabel_type to pred or min, and infer_actions=false."
            )
        if self.bc_coeff and not self.prior_batch_size:
            raise InputError(
                "bc_coeff needs prior transitions, but offline_ratio is 0. Set bc_coeff=0."
            )


METHODS = {"supe": Method(SupeSettings, built_in("supe"), fixed={"infer_actions": False})}
