"""SUNRISE, its one-member baseline, and SUNRISE as ExPLORe's learner."""

from acme_explore.agents.method import Method, built_in
from acme_explore.agents.sunrise.settings import SunriseExploreSettings, SunriseSettings

_BUILD = built_in("sunrise")
_ONE_PLAIN_MEMBER = {"num_ensemble": 1, "temperature": 0, "temperature_act": 0, "inference_type": 0}

METHODS = {
    "sunrise": Method(SunriseSettings, _BUILD),
    "sac": Method(SunriseSettings, _BUILD, fixed=_ONE_PLAIN_MEMBER),
    "sunrise_explore": Method(
        SunriseExploreSettings,
        _BUILD,
        fixed={"offline_relabel_type": "pred", "use_rnd_offline": True},
        options={"use_rnd_online": False, "critic_layer_norm": True},
    ),
}
