"""Prior data that is computed from other prior data, once, and kept in the cache."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from acme_explore.agents.interfaces import Trajectory
from acme_explore.data.episode import Episode, pad_last_step
from acme_explore.data.prior import Prior, PriorShard
from acme_explore.data.shard_cache import cached_shard, writing_cache
from acme_explore.data.source import OnProgress

Convert = Callable[[Trajectory], Iterable[Trajectory]]


def derived(prior: Prior, convert: Convert, key: Any, on_progress: OnProgress) -> Prior:
    """Returns unlabeled data. `key` is plain data that changes whenever `convert` does."""

    def episodes(part: PriorShard) -> Iterator[Episode]:
        start = 0
        for number, steps in enumerate(part.lengths.tolist()):
            own = part.rlds_steps(start, start := start + steps)
            for observation, action in convert(Trajectory(own["observation"], own["action"][:-1])):
                yield Episode({"observation": observation, "action": pad_last_step(action)})
            on_progress("converting episodes", number + 1, part.episodes)

    def convert_part(part: PriorShard) -> PriorShard:
        kind = ["derived", part.fingerprint]
        return cached_shard(kind, key, lambda: episodes(part), on_progress)

    with writing_cache():
        return Prior(tuple(map(convert_part, prior.shards)), prior.weights)
