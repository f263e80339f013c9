"""Prior data that an algorithm computes from other prior data, once, and keeps in the cache.

It is apart from `cache.py` since it imports the agents, and with them JAX.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from acme_explore.agents.core.spec import Trajectory
from acme_explore.data.cache import cache_entry
from acme_explore.data.episode import Episode, pad_last_step
from acme_explore.data.prior import Prior, PriorShard
from acme_explore.data.source import OnProgress

Convert = Callable[[Trajectory], Iterable[Trajectory]]


def derived(prior: Prior, convert: Convert, key: Any, on_progress: OnProgress) -> Prior:
    """Returns the unlabeled prior that `convert` makes from each episode of `prior`, once.

    `key` identifies the result in the cache. It is plain data that changes whenever `convert` does.
    """
    shards = []
    for shard in prior.shards:
        with cache_entry(["derived", shard.fingerprint], key, on_progress) as entry:
            if entry.is_missing:
                entry.write(_converted(shard, convert, on_progress))
        shards.append(entry.shard)
    return Prior(tuple(shards), prior.weights)


def _converted(shard: PriorShard, convert: Convert, on_progress: OnProgress) -> Iterator[Episode]:
    start = 0
    for number, steps in enumerate(shard.lengths.tolist()):
        stored = shard.rlds_steps(start, start := start + steps)
        whole = Trajectory(stored["observation"], stored["action"][:-1])
        for observation, action in convert(whole):
            yield Episode({"observation": observation, "action": pad_last_step(action)})
        on_progress("converting episodes", number + 1, shard.episodes)
