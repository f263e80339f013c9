"""Reads a source, and passes its episodes through an adapter and the filters."""

from collections.abc import Callable, Collection, Iterator

from acme_explore.config.settings import PriorSettings
from acme_explore.data import filters
from acme_explore.data.episode import Episode
from acme_explore.data.episode_adapter import EpisodeAdapter
from acme_explore.data.source import OnProgress, Source
from acme_explore.errors import InputError


def selected(
    source: Source,
    settings: PriorSettings,
    adapt: Callable[[Episode, int], Episode],
    on_progress: OnProgress,
    activity: str = "reading",
    unused: Collection[str] = (),
) -> Iterator[Episode]:
    """Yields at least one episode, adapted and filtered, or raises InputError.

    `unused` are the columns that `adapt` does not need. An `EpisodeAdapter` knows them itself.
    """
    chosen = filters.chosen_episodes(source, settings, on_progress)
    unused = adapt.unused if isinstance(adapt, EpisodeAdapter) else unused
    stored = source.episodes(unused=unused, on_progress=on_progress, activity=activity)
    any_left = False
    for index, episode in enumerate(stored):
        if chosen is None or index in chosen:
            for segment in filters.kept_segments(adapt(episode, index), index, settings):
                any_left = True
                yield segment
    if not any_left:
        raise InputError(
            f"No transition of {source.name} passes prior_region, prior_direction and prior_share. "
            "Loosen them."
        )
