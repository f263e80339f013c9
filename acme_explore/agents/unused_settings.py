"""For the built-in methods: the settings that some choices of the other settings do not use."""

import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING

from acme_explore.agents.auto.config import HINDSIGHT_KEYS, AutoSettings
from acme_explore.agents.explore.config import ExploreSettings, RelabelSettings
from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.imitation.config import GailSettings
from acme_explore.agents.registry import METHODS
from acme_explore.agents.skills.config import SkillSettings, ViskillSettings
from acme_explore.agents.supe_counts.config import SupeCountsSettings
from acme_explore.config.settings import Config
from acme_explore.config.unused import Rule

if TYPE_CHECKING:
    from acme_explore.agents.core.spec import AgentSpec


def rules(config: Config, agent_spec: "AgentSpec | None") -> Iterator[Rule]:
    """Yields nothing for a user's own method, which may read any setting.

    Without `agent_spec`, it yields only the rules that hold for every task.
    """
    if config.run.method not in METHODS:
        return
    settings = config.agent
    yield "encoder_channels encoder_features crop_padding", not config.task.pixels, "without pixels"
    if isinstance(settings, RelabelSettings):
        yield from _relabel_rules(settings, not agent_spec or bool(agent_spec.labelers))
    if isinstance(settings, ExploreSettings):
        yield "icvf_steps", not settings.use_icvf, "without use_icvf"
        no_stages = agent_spec and not agent_spec.stages
        yield "use_icvf icvf_steps", no_stages, "where no model starts from ICVF"
        yield "bc_pretrain_steps", not settings.bc_pretrain_rollin, "without bc_pretrain_rollin"
    if isinstance(settings, SupeCountsSettings) and agent_spec:
        yield "vae_steps kl_coef", len(agent_spec.stages) < 2, "without skills=learned"
    if isinstance(settings, AutoSettings) and agent_spec:
        yield from _auto_rules(settings)
    if isinstance(settings, GoalSettings):
        yield from _goal_rules(settings)
    if isinstance(settings, SkillSettings):
        yield from _skill_rules(settings)
    if isinstance(settings, GailSettings):
        yield "disc_lr disc_grad_pen", settings.freeze_reward, "with freeze_reward"


def _relabel_rules(settings: RelabelSettings, has_labelers: bool) -> Iterator[Rule]:
    has_prior, kind = bool(settings.prior_batch_size), settings.offline_relabel_type
    has_bonus = settings.use_rnd_online or (settings.use_rnd_offline and has_prior)
    yield "coeff rnd_features rnd_learning_rate", not has_bonus, "in a method with no bonus"
    yield "reset_rm_every best_rows", not has_prior or kind == "gt", "without a reward model"
    yield "labeler_start", not has_labelers, "in a method with no labeler"
    yield "min_reward", not has_prior or kind != "min", "unless the prior gets the minimum reward"


def _auto_rules(settings: AutoSettings) -> Iterator[Rule]:
    has_hindsight = settings.skills == "hindsight"
    yield "aux_weight", not has_hindsight, "without skills=hindsight"
    unread = {field.name for field in dataclasses.fields(settings)} - HINDSIGHT_KEYS
    yield (
        " ".join(sorted(unread - {"vae_steps", "kl_coef"})),
        has_hindsight,
        "with skills=hindsight",
    )


def _goal_rules(settings: GoalSettings) -> Iterator[Rule]:
    alg, strategy = settings.alg, str(settings.ag_curiosity)
    yield "td3_noise td3_noise_clip td3_delay", alg != "td3", f"with alg={alg}"
    yield "entropy_coef", alg != "sac", f"with alg={alg}"
    yield "action_noise", alg in ("sac", "dqn"), f"with alg={alg}"
    yield "epoch_len", settings.prioritized_mode != "mep", "without prioritized_mode=mep"
    yield "num_sampled_ags no_cutoff", not settings.ag_curiosity, "where no goals are chosen"
    yield "initial_cutoff cutoff_success_threshold", not settings.has_cutoff, "without a cutoff"
    yield "curiosity_beta", not settings.transition_to_dg, "without transition_to_dg"
    yield "direct_overshoots", not settings.overshoot_goal_percent, "without overshoot_goal_percent"
    yield "succ_oe succ_bs succ_hl", strategy != "goaldisc", "without ag_curiosity=goaldisc"
    yield (
        "alpha",
        not (strategy.startswith("rand") and settings.density),
        "unless ag_curiosity is randkde, randrnd or randflow",
    )


def _skill_rules(settings: SkillSettings) -> Iterator[Rule]:
    yield "k", settings.sl_agent != "dex", f"with sl_agent={settings.sl_agent}"
    yield "aux_weight p_dist", settings.sl_agent == "ddpg", "with sl_agent=ddpg"
    if isinstance(settings, ViskillSettings):
        agent, reason = settings.sc_agent, f"with sc_agent={settings.sc_agent}"
        yield "skill_steps", settings.skills, "where skills= loads the skills"
        yield "lam n_action_samples", agent not in ("awac", "sac_sil"), reason
        yield "policy_delay", agent != "sac_sil", reason
        yield "sc_noise_eps", agent != "ddpg", reason
