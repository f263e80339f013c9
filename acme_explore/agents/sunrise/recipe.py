"""SUNRISE: SAC agents that share replay, each on its own random part of it.

Where their critics disagree, a backup counts for less, and an action is more worth trying.
"""

from acme_explore.agents.explore.recipe import relabeled_streams
from acme_explore.agents.recipe import Recipe, Stream
from acme_explore.agents.sunrise.acting import EnsembleActing
from acme_explore.agents.sunrise.masks import Masked
from acme_explore.agents.sunrise.settings import SunriseExploreSettings, SunriseSettings
from acme_explore.agents.sunrise.update import Sunrise
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.replay.notes import NotedLayout
from acme_explore.replay.ring import RowLayout


def build(settings: SunriseSettings, task: Task) -> Recipe:
    if task.spec.pixels:
        raise InputError("SUNRISE has no encoder for images. Set pixels=false, or use explore.")
    plain = RowLayout(task.spec.observation_size, task.spec.action_size)
    layout = NotedLayout(plain, note_size=settings.num_ensemble)
    acting, start = EnsembleActing(settings), settings.start_training

    def masked(stream: Stream, rows: int, is_prior: bool = False) -> Stream:
        sampler = Masked(layout, settings.utd_ratio, rows, is_prior)
        return Stream(sampler, stream.labelers, None if is_prior else layout)

    if not isinstance(settings, SunriseExploreSettings):
        online = Stream(Masked(layout, settings.utd_ratio, settings.batch_size), layout=layout)
        return Recipe(Sunrise(settings, plain), acting, start, online)
    (online, prior), prior_rows = relabeled_streams(settings, task), settings.prior_rows
    online = masked(online, settings.batch_size - prior_rows)
    prior = prior and masked(prior, prior_rows, is_prior=True)
    rule = Sunrise(settings, plain, prior_rows)
    return Recipe(
        rule, acting, start, online, prior, reads_prior_actions=not settings.infer_actions
    )
