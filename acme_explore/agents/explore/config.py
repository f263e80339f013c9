"""ExPLORe's settings, with the paper's defaults for state observations.

The eight methods that the paper compares, and ExPLORe from data without actions.
"""

import dataclasses
from typing import Any, Literal

from acme_explore.agents.method import Method, built_in
from acme_explore.agents.sac.config import BaseSacSettings, SacSettings
from acme_explore.config.settings import setting
from acme_explore.errors import InputError


@dataclasses.dataclass(frozen=True)
class RelabelSettings(BaseSacSettings):
    """How prior rows are labeled, whichever rule learns from them."""

    offline_ratio: float = setting(
        0.5, "The share of each minibatch that is prior data.", ge=0, le=1
    )
    offline_relabel_type: Literal["pred", "min", "gt"] = setting(
        "pred", "Prior rewards: predicted, the minimum, or true. Set by `method`."
    )
    infer_actions: bool = setting(
        False, "An inverse model gives prior rows their actions. The data's are never read."
    )
    use_rnd_offline: bool = setting(False, "Adds the novelty bonus to prior rows.")
    use_rnd_online: bool = setting(False, "Adds the novelty bonus to online rows.")
    coeff: float = setting(1.0, "The scale of the novelty bonus.", ge=0)
    rnd_features: int = setting(256, "Outputs of the RND networks.", ge=1, le=8192)
    rnd_learning_rate: float | None = setting(None, "By default `learning_rate`.", gt=0)
    labeler_start: int | None = setting(
        None, "The step at which labelers start to train. By default 2 * `start_training`.", ge=0
    )
    reset_rm_every: int | None = setting(None, "Steps between resets of the reward model.", ge=1)
    min_reward: float | None = setting(
        None, "`min_reward`: the task's lowest raw reward, if the task does not state it."
    )

    @property
    def prior_batch_size(self) -> int:
        return round(self.batch_size * self.offline_ratio)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.offline_ratio and not self.prior_batch_size:
            raise InputError(
                f"offline_ratio={self.offline_ratio} of batch_size={self.batch_size} is no row "
                "at all. Raise one of them."
            )
        if self.infer_actions and (not self.prior_batch_size or self.offline_relabel_type == "gt"):
            raise InputError(
                "infer_actions is for methods that train on unlabeled prior rows, such as explore. "
                "Remove it."
            )
        if self.labeler_start is not None and self.labeler_start < self.start_training:
            raise InputError(
                f"labeler_start={self.labeler_start} is before start_training="
                f"{self.start_training}. Raise it, or set labeler_start=null."
            )


@dataclasses.dataclass(frozen=True)
class ExploreSettings(RelabelSettings, SacSettings):
    """ExPLORe"""

    use_icvf: bool = setting(
        False, "`pixels`: pre-trains the convolutions of reward network, RND and clone."
    )
    icvf_steps: int = setting(75_000, "Updates of that pre-training.", ge=1, le=10**8)
    bc_pretrain_steps: int = setting(
        5000, "`jsrl`: the clone trains for this many times `utd_ratio` updates.", ge=1, le=10**8
    )
    bc_pretrain_rollin: float = setting(
        0.0, "`jsrl`: the share of episodes that start under the clone.", ge=0, le=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.infer_actions and self.bc_pretrain_rollin:
            raise InputError(
                "bc_pretrain_rollin clones the data's actions before any can be inferred. Set it "
                "to 0, or infer_actions=false."
            )
        if self.bc_coeff and not self.prior_batch_size:
            raise InputError("bc_coeff needs prior rows, but offline_ratio is 0. Set bc_coeff=0.")


_OFF = {"use_rnd_offline": False, "use_rnd_online": False, "bc_coeff": 0, "bc_pretrain_rollin": 0}


def _method(fixed: dict[str, Any], **options: float) -> Method:
    return Method(ExploreSettings, built_in("explore"), fixed, {**_OFF, **options})


_PREDICTED = {"offline_relabel_type": "pred", "use_rnd_offline": False}
_NO_PRIOR_ROWS = {**_PREDICTED, "offline_ratio": 0}

METHODS = {
    "explore": _method({**_PREDICTED, "use_rnd_offline": True}),
    "naive": _method(_PREDICTED),
    "naive_bc": _method(_PREDICTED, bc_coeff=0.01),
    "min_reward": _method({"offline_relabel_type": "min", "use_rnd_offline": False}),
    "oracle": _method({"offline_relabel_type": "gt", "use_rnd_offline": False}),
    "online": _method({**_NO_PRIOR_ROWS, "use_rnd_online": False}),
    "online_rnd": _method({**_NO_PRIOR_ROWS, "use_rnd_online": True}, use_icvf=False),
    "jsrl": _method(_NO_PRIOR_ROWS, bc_pretrain_rollin=0.9),
    "explore_bco": _method({**_PREDICTED, "use_rnd_offline": True, "infer_actions": True}),
}
