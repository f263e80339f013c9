"""The eight methods that the paper compares, and ExPLORe from data without actions."""

from typing import Any

from acme_explore.agents.explore.settings import ExploreSettings
from acme_explore.agents.method import Method, built_in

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
