"""Prior data that is computed from other prior data, once, and kept in the cache."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from acme_explore.agents.core.interfaces import Trajectory
from acme_explore.data.episode import Episode, pad_last_step
from acme_explore.data.prior import Prior, PriorShard
from acme_explore.data.shard_cache import cached_shard
from acme_explore.data.source import OnProgress

Convert = Callable[[Trajectory], Iterable[Trajectory]]


def derived(prior: Prior, convert: Convert, key: Any, on_progress: OnProgress) -> Prior:
    """Returns the unlabeled prior that `convert` makes from each episode of `prior`.

    `key` identifies the result in the cache. It is plain data that changes whenever `convert` does.
    """

    def episodes(shard: PriorShard) -> Iterator[Episode]:
        start = 0
        for number, steps in enumerate(shard.lengths.tolist()):
            stored = shard.rlds_steps(start, start := start + steps)
            for observation, action in convert(
                Trajectory(stored["observation"], stored["action"][:-1])
            ):
                yield Episode({"observation": observation, "action": pad_last_step(action)})
            on_progress("converting episodes", number + 1, shard.episodes)

    def convert_shard(shard: PriorShard) -> PriorShard:
        kind = ["derived", shard.fingerprint]
        return cached_shard(kind, key, lambda: episodes(shard), on_progress)

    return Prior(tuple(map(convert_shard, prior.shards)), prior.weights)
