"""SUPE, with the paper's bonus and temperature whichever preset it starts from."""

from acme_explore.agents.method import Method, built_in
from acme_explore.agents.supe.settings import SupeSettings

_PAPERS = {
    "offline_relabel_type": "pred",
    "use_rnd_offline": True,
    "use_rnd_online": True,
    "coeff": 8.0,
    "init_temperature": 0.05,
    "discount": 0.99,
}

METHODS = {"supe": Method(SupeSettings, built_in("supe"), options=_PAPERS)}
