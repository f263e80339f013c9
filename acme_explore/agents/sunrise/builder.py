"""Builds SUNRISE, an ensemble of SAC agents that share one replay buffer.

Lee, Laskin, Srinivas and Abbeel ("SUNRISE: A Simple Unified Framework for Ensemble Learning in Deep
Reinforcement Learning", 2021) train N independently initialised agents. A Bernoulli bootstrap mask,
stored with each transition, gives every member its own part of the data (`masks.py`). The standard
deviation of the members' Q-values then serves two purposes. In the weighted Bellman backup, each
squared error is multiplied by sigmoid(-T std Q(s', a')) + 0.5, so uncertain targets count for less
(`losses.bellman_weight`, `losses.critic_losses`). In UCB exploration, every member proposes an
action, and the actor takes the one with the highest mean Q + lambda std Q (`acting.upper_bounds`).
Evaluation averages the members' mean actions. `sunrise_explore` trains the same ensemble on
ExPLORe's mix of online and optimistically labeled prior data.
"""

from acme_explore.agents.core.spec import AgentSpec, Labeler, ReplaySource
from acme_explore.agents.explore.builder import LabelerFactory, replay_sources
from acme_explore.agents.sunrise.acting import EnsembleActorCore
from acme_explore.agents.sunrise.config import SunriseExploreSettings, SunriseSettings
from acme_explore.agents.sunrise.learning import Sunrise
from acme_explore.agents.sunrise.masks import AllMembersSampler, MaskedSampler
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.extras import ExtrasLayout


def build(settings: SunriseSettings, task: Task) -> AgentSpec:
    if task.spec.pixels:
        raise InputError("SUNRISE has no encoder for images. Set pixels=false, or use explore.")
    plain = TransitionLayout(task.spec.observation_size, task.spec.action_size)
    layout = ExtrasLayout(plain, extras_size=settings.num_ensemble)
    acting = EnsembleActorCore(settings)

    def online_source(batch_size: int, labelers: tuple[Labeler, ...] = ()) -> ReplaySource:
        return ReplaySource(MaskedSampler(layout, settings.utd_ratio, batch_size), labelers, layout)

    if not isinstance(settings, SunriseExploreSettings):
        online = online_source(settings.batch_size)
        return AgentSpec(Sunrise(settings, plain), acting, settings.start_training, online)

    # ExPLORe's sources keep their labelers, and get samplers that add the masks.
    labelers = LabelerFactory(settings, task, plain)
    online, prior = replay_sources(labelers)
    if prior:
        prior = ReplaySource(AllMembersSampler(prior.sampler, layout.extras_size), prior.labelers)
    return AgentSpec(
        rule=Sunrise(settings, plain, settings.prior_batch_size),
        acting=acting,
        start_training=settings.start_training,
        online=online_source(settings.batch_size - settings.prior_batch_size, online.labelers),
        prior=prior,
        prior_spec=labelers.prior_spec,
    )
