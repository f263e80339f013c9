"""ExPLORe's settings, with the paper's defaults for state observations, and its methods.

The methods are the eight that the paper compares, and ExPLORe from data without actions.
"""

import dataclasses
from typing import Any, Literal

from acme_explore.agents.core.method import Method, built_in
from acme_explore.agents.sac.config import BaseSacSettings, SacSettings
from acme_explore.config.settings import Condition, setting
from acme_explore.errors import InputError

_WITH_BONUS = Condition(
    lambda s: s.use_rnd_online or (s.use_rnd_offline and s.offline_ratio),
    "in a method with no bonus",
)
_WITH_REWARD_MODEL = Condition(
    lambda s: s.offline_relabel_type != "gt" and s.offline_ratio, "without a reward model"
)
_WITH_STAGES = Condition(lambda s: s.agent_spec.stages, "where no model starts from ICVF")


@dataclasses.dataclass(frozen=True)
class RelabelSettings(BaseSacSettings):
    """Labeling the prior data"""

    offline_ratio: float = setting(
        0.5, "The share of each minibatch that is prior data.", ge=0, le=1
    )
    offline_relabel_type: Literal["pred", "min", "gt"] = setting(
        "pred", "The prior data's rewards: predicted, the minimum, or true."
    )
    infer_actions: bool = setting(
        False, "An inverse model infers the prior data's actions. Stored ones are never read."
    )
    use_rnd_offline: bool = setting(
        False, "Adds the novelty bonus to prior transitions.", inherited=False
    )
    use_rnd_online: bool = setting(
        False, "Adds the novelty bonus to online transitions.", inherited=False
    )
    coeff: float = setting(1.0, "The scale of the novelty bonus.", ge=0, used_if=_WITH_BONUS)
    rnd_features: int = setting(
        256, "The number of outputs of the RND networks.", ge=1, le=8192, used_if=_WITH_BONUS
    )
    rnd_learning_rate: float | None = setting(
        None, "The learning rate of RND. By default `learning_rate`.", gt=0, used_if=_WITH_BONUS
    )
    labeler_start: int | None = setting(
        None,
        "The step at which labelers start to train. By default 2 * `start_training`.",
        ge=0,
        used_if=Condition(lambda s: s.agent_spec.labelers, "in a method with no labeler"),
    )
    reset_rm_every: int | None = setting(
        None, "Steps between resets of the reward model.", ge=1, used_if=_WITH_REWARD_MODEL
    )
    best_rows: int = setting(
        0,
        "Transitions in the reward model's minibatch that are sampled for a high reward.",
        ge=0,
        le=256,
        used_if=_WITH_REWARD_MODEL,
    )
    min_reward: float | None = setting(
        None,
        "The task's lowest raw reward, if the task does not state it.",
        used_if=Condition(
            lambda s: s.offline_relabel_type == "min" and s.offline_ratio,
            "unless the prior gets the minimum reward",
        ),
    )

    @property
    def prior_batch_size(self) -> int:
        return round(self.batch_size * self.offline_ratio)

    @property
    def online_batch_size(self) -> int:
        return self.batch_size - self.prior_batch_size

    @property
    def bonus_learning_rate(self) -> float:
        return self.rnd_learning_rate or self.learning_rate

    @property
    def first_labeler_step(self) -> int:
        return 2 * self.start_training if self.labeler_start is None else self.labeler_start

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.offline_ratio and not self.prior_batch_size:
            raise InputError(
                f"offline_ratio={self.offline_ratio} of batch_size={self.batch_size} rounds to no "
                "prior transition. Raise one of them."
            )
        if self.infer_actions and (not self.prior_batch_size or self.offline_relabel_type == "gt"):
            raise InputError(
                "infer_actions is for methods that train on unlabeled prior data, such as explore. "
                "Remove it."
            )
        if self.best_rows > (self.online_batch_size or self.batch_size):
            raise InputError(
                f"best_rows={self.best_rows} is more than the online part of batch_size="
                f"{self.batch_size}. Lower it."
            )
        if self.labeler_start is not None and self.labeler_start < self.start_training:
            raise InputError(
                f"labeler_start={self.labeler_start} is before start_training="
                f"{self.start_training}. Raise it, or set labeler_start=null."
            )


@dataclasses.dataclass(frozen=True)
class ExploreSettings(RelabelSettings, SacSettings):
    """ExPLORe"""

    standardize_observations: bool = setting(
        False, "The actor and the critics see observations less their mean, over their deviation."
    )
    use_icvf: bool = setting(
        False,
        "`pixels`: ICVF pre-trains the convolutions of the reward model, RND and the clone.",
        used_if=_WITH_STAGES,
    )
    icvf_steps: int = setting(
        75_000,
        "The number of updates of ICVF.",
        ge=1,
        le=10**8,
        used_if=[Condition(lambda s: s.use_icvf, "without use_icvf"), _WITH_STAGES],
    )
    bc_pretrain_steps: int = setting(
        5000,
        "`jsrl`: the clone trains for this many times `utd_ratio` updates.",
        ge=1,
        le=10**8,
        used_if=Condition(lambda s: s.bc_pretrain_rollin, "without bc_pretrain_rollin"),
    )
    bc_pretrain_rollin: float = setting(
        0.0,
        "`jsrl`: the share of episodes that start under the clone.",
        ge=0,
        le=1,
        inherited=False,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.infer_actions and self.bc_pretrain_rollin:
            raise InputError(
                "bc_pretrain_rollin clones the data's actions before any can be inferred. Set it "
                "to 0, or infer_actions=false."
            )
        if self.bc_coeff and not self.prior_batch_size:
            raise InputError("bc_coeff needs prior data, but offline_ratio is 0. Set bc_coeff=0.")


def _method(fixed: dict[str, Any], **options: float) -> Method:
    return Method(ExploreSettings, built_in("explore"), fixed, options)


_PREDICTED = {"offline_relabel_type": "pred", "use_rnd_offline": False}
_NO_PRIOR_DATA = {**_PREDICTED, "offline_ratio": 0}

METHODS = {
    "explore": _method({**_PREDICTED, "use_rnd_offline": True}),
    "naive": _method(_PREDICTED),
    "naive_bc": _method(_PREDICTED, bc_coeff=0.01),
    "min_reward": _method({"offline_relabel_type": "min", "use_rnd_offline": False}),
    "oracle": _method({"offline_relabel_type": "gt", "use_rnd_offline": False}),
    "online": _method({**_NO_PRIOR_DATA, "use_rnd_online": False}),
    "online_rnd": _method({**_NO_PRIOR_DATA, "use_rnd_online": True}, use_icvf=False),
    "jsrl": _method(_NO_PRIOR_DATA, bc_pretrain_rollin=0.9),
    "explore_bco": _method({**_PREDICTED, "use_rnd_offline": True, "infer_actions": True}),
}
