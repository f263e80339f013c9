"""The imitation methods, and plain PPO."""

from typing import Any

from acme_explore.agents.imitation import settings
from acme_explore.agents.method import Method, built_in

_GAIL = {"disc_pairs": False}
_GAIFO = {"disc_pairs": True, "action_input": False}


def _method(group: type, build: str, fixed: dict[str, Any], **options: Any) -> Method:
    return Method(group, built_in("imitation", build), fixed, options)


METHODS = {
    "bc": _method(settings.BcSettings, "bc", {}, actors=1),
    "bco": Method(
        settings.BcoSettings, built_in("imitation", "bco"), steps=settings.BcoSettings.implied_steps
    ),
    "ppo": _method(settings.PpoSettings, "ppo", {}),
    "gail": _method(settings.GailSettings, "gail", _GAIL),
    "gaifo": _method(settings.GailSettings, "gail", _GAIFO),
    "gail_sac": _method(settings.GailSacSettings, "gail_sac", _GAIL, labelers="learner"),
    "gaifo_sac": _method(settings.GailSacSettings, "gail_sac", _GAIFO, labelers="learner"),
}
