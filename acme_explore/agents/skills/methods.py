"""The three ways to learn a skill, and ViSkill, which chains any of them."""

from acme_explore.agents.method import Method, built_in
from acme_explore.agents.skills.settings import SkillSettings, ViskillSettings

_OPTIONS = {"show_goal": True, "success_at": "last", "keep_best": True}
_AGENTS = {"ddpg_her": "ddpg", "ddpgbc": "ddpgbc", "dex": "dex"}

METHODS = {
    name: Method(SkillSettings, built_in("skills"), {"sl_agent": agent}, _OPTIONS)
    for name, agent in _AGENTS.items()
} | {"viskill": Method(ViskillSettings, built_in("skills", "viskill"), options=_OPTIONS)}
