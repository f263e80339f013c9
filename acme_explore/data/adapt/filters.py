"""Selects from a source: subsets of its episodes, and ExPLORe's filters on transitions."""

import math
from collections.abc import Callable, Collection, Container, Iterator

import numpy as np

from acme_explore.config.settings import Box, PriorSettings
from acme_explore.data.adapt.episode_adapter import state_vectors
from acme_explore.data.episode import LABELS, Episode, root
from acme_explore.data.source import OnProgress, Source
from acme_explore.errors import InputError
from acme_explore.utils.seeds import derive_seed

# The large AntMaze without its short route to the goal.
_DETOUR: tuple[Box, ...] = (
    (None, 5, None, 10),
    (None, 25, 5, 10),
    (15, None, None, 5),
    (30, None, None, 20),
    (25, None, 15, None),
)


def selected(
    source: Source,
    settings: PriorSettings,
    adapt: Callable[[Episode, int], Episode],
    unused: Collection[str],
    on_progress: OnProgress,
    activity: str = "reading",
) -> Iterator[Episode]:
    """Yields at least one episode, adapted and filtered, or raises InputError.

    `unused` are the columns that `adapt` does not need.
    """
    chosen = _chosen_episodes(source, settings, on_progress)
    stored = source.episodes(unused=unused, on_progress=on_progress, activity=activity)
    any_left = False
    for index, episode in enumerate(stored):
        if chosen is None or index in chosen:
            for segment in _kept_segments(adapt(episode, index), index, settings):
                any_left = True
                yield segment
    if not any_left:
        raise InputError(
            f"No transition of {source.name} passes prior_region, prior_direction and prior_share. "
            "Loosen them."
        )


def _chosen_episodes(
    source: Source, settings: PriorSettings, on_progress: OnProgress
) -> Container[int] | None:
    """Returns the numbers of the episodes to keep, or None for all."""
    first, top, count = settings.prior_first, settings.prior_top_return, settings.prior_episodes
    if first is None and top is None and count is None and settings.traj_frac == 1:
        return None
    columns = next(source.with_blank_cameras().episodes()).columns
    if top is not None and "reward" not in columns:
        raise InputError(f"prior_top_return needs rewards, and {source.name} has none. Remove it.")
    unused = [path for path in columns if root(path) not in LABELS][1:]
    episodes = source.episodes(unused=unused, on_progress=on_progress, activity="counting")
    returns = np.array([0.0 if top is None else episode.total_reward for episode in episodes])
    returns = returns[: max(1, round((first or 1) * len(returns)))]
    numbers = np.argsort(-returns, kind="stable")[: max(1, round((top or 1) * len(returns)))]
    if count is not None and count > len(numbers):
        raise InputError(
            f"prior_episodes={count} is more than the {len(numbers):,} episodes to choose from in "
            f"{source.name}. Lower it."
        )
    if not (kept := math.floor(round(settings.traj_frac * (count or len(numbers)), 6))):
        raise InputError(
            f"traj_frac={settings.traj_frac} keeps none of the episodes in {source.name}. Raise it."
        )
    rng = np.random.default_rng(derive_seed(settings.prior_seed, "episode subset"))
    return set(rng.permutation(numbers)[:kept].tolist())


def _kept_segments(episode: Episode, index: int, settings: PriorSettings) -> Iterator[Episode]:
    """Yields each unbroken run of transitions that pass the filters, as an episode."""
    filters_positions = settings.prior_region or settings.prior_direction
    if not filters_positions and settings.prior_share == 1:
        yield episode
        return
    rng = np.random.default_rng(derive_seed(settings.prior_seed, "transition share", index))
    kept = rng.random(episode.transitions) < settings.prior_share
    if filters_positions:
        kept &= _passes(state_vectors(episode)[:, :2], settings)
    edges = np.flatnonzero(np.diff(kept, prepend=False, append=False))
    for start, stop in edges.reshape(-1, 2):
        yield episode.segment(start, stop + 1)


def _passes(positions: np.ndarray, settings: PriorSettings) -> np.ndarray:
    """Returns [T] flags for the transitions between [T + 1, 2] positions that are kept."""
    if positions.shape[1] < 2:
        raise InputError(
            "prior_region and prior_direction read x and y from the first two observation values, "
            f"and this data has {positions.shape[1]}. Remove them."
        )
    passes = _in_region(positions[:-1, 0], positions[:-1, 1], settings)
    if settings.prior_direction:
        northeast = np.diff(positions, axis=0).sum(axis=1)
        passes &= northeast > 0 if settings.prior_direction == "northeast" else northeast < 0
    return passes


def _in_region(x: np.ndarray, y: np.ndarray, settings: PriorSettings) -> np.ndarray:
    (x_cut, y_cut), width = settings.prior_cut, settings.prior_stripe_width
    match settings.prior_region:
        case None:
            return np.ones(len(x), bool)
        case "right":
            return x < x_cut
        case "bottom":
            return y < y_cut
        case "no_corner":
            return (x < x_cut) | (y < y_cut)
        case "stripes":
            return x // width % 2 == 0
        case "checkers":
            return x // width % 2 == y // width % 2
        case region:
            boxes = _DETOUR if region == "subopt" else region
            return np.any([_between(x, *box[:2]) & _between(y, *box[2:]) for box in boxes], axis=0)


def _between(values: np.ndarray, low: float | None, high: float | None) -> np.ndarray:
    above = values > (-np.inf if low is None else low)
    below = values < (np.inf if high is None else high)
    return above & below
