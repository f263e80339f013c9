"""SUNRISE: SAC agents that share replay, each on its own random part of it.

Where their critics disagree, a backup counts for less, and an action is more worth trying.
"""

from acme_explore.agents.explore.builder import replay_sources
from acme_explore.agents.spec import AgentSpec, PriorSpec, ReplaySource
from acme_explore.agents.sunrise.acting import EnsembleActorCore
from acme_explore.agents.sunrise.config import SunriseExploreSettings, SunriseSettings
from acme_explore.agents.sunrise.learning import Sunrise
from acme_explore.agents.sunrise.masks import Masked
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.extras import ExtrasLayout


def build(settings: SunriseSettings, task: Task) -> AgentSpec:
    if task.spec.pixels:
        raise InputError("SUNRISE has no encoder for images. Set pixels=false, or use explore.")
    plain = TransitionLayout(task.spec.observation_size, task.spec.action_size)
    layout = ExtrasLayout(plain, extras_size=settings.num_ensemble)
    acting, start = EnsembleActorCore(settings), settings.start_training

    def masked(stream: ReplaySource, rows: int, is_prior: bool = False) -> ReplaySource:
        sampler = Masked(layout, settings.utd_ratio, rows, is_prior)
        return ReplaySource(sampler, stream.labelers, None if is_prior else layout)

    if not isinstance(settings, SunriseExploreSettings):
        online = ReplaySource(
            Masked(layout, settings.utd_ratio, settings.batch_size), layout=layout
        )
        return AgentSpec(Sunrise(settings, plain), acting, start, online)
    (online, prior), prior_batch_size = replay_sources(settings, task), settings.prior_batch_size
    online = masked(online, settings.batch_size - prior_batch_size)
    prior = prior and masked(prior, prior_batch_size, is_prior=True)
    rule = Sunrise(settings, plain, prior_batch_size)
    return AgentSpec(
        rule,
        acting,
        start,
        online,
        prior,
        prior_spec=PriorSpec(reads_actions=not settings.infer_actions),
    )
