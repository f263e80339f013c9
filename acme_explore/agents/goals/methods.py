"""HER, MEGA and OMEGA, each also with unlabeled prior data."""

from typing import Any

from acme_explore.agents.goals.settings import GoalSettings
from acme_explore.agents.method import Method, built_in
from acme_explore.errors import InputError

_ONLINE = {"offline_ratio": 0, "prior_goal_share": 0}
_MEGA = {"ag_curiosity": "minkde"}
_FROM_PRIOR = {"offline_ratio": 0.5, "prior_goal_share": 0.5}


def _method(fixed: dict[str, Any], **options: Any) -> Method:
    task = {"show_goal": True, "success_at": "last"}
    build = _build_choosing if "ag_curiosity" in options else built_in("goals")
    return Method(GoalSettings, build, fixed, task | options)


def _build_choosing(settings: GoalSettings, task: Any) -> Any:
    if not settings.ag_curiosity:
        raise InputError("This method chooses its goals, so it needs ag_curiosity. Or use her.")
    return built_in("goals")(settings, task)


METHODS = {
    "her": _method({"ag_curiosity": None, **_ONLINE}),
    "mega": _method({"transition_to_dg": False, **_ONLINE}, **_MEGA),
    "omega": _method({"transition_to_dg": True, **_ONLINE}, **_MEGA),
    "her_prior": _method({"ag_curiosity": None}, offline_ratio=0.5),
    "mega_prior": _method({"transition_to_dg": False}, **_MEGA, **_FROM_PRIOR),
    "omega_prior": _method({"transition_to_dg": True}, **_MEGA, **_FROM_PRIOR),
}
