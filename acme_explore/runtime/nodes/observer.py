"""The reward-model node of `scout` and `planner`, and the learner's side of it.

It runs their `EpisodeObserver`, so that the learner trains on while the prior's states are labeled.
It saves nothing, since a resumed run observes every episode again.
"""

from typing import Any

import numpy as np

from acme_explore.agents.core.spec import ObserverContext
from acme_explore.data.prior import Prior
from acme_explore.replay.batch import Batch
from acme_explore.replay.extras import BatchWithExtras
from acme_explore.runtime.buffers import OnlineReplay, make_prior_replay
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.storage.bundle import Bundle
from acme_explore.runtime.storage.checkpoints import read_checkpoint
from acme_explore.runtime.transport.client import NodeClient
from acme_explore.runtime.transport.interface import (
    EPISODES,
    OBSERVER,
    QueueTransport,
    weights_table,
)


class ObserverNode:
    """Observes the episodes that the learner passes on, and publishes the results.

    They come from the learner, and not from the actors, since the results name slots of its replay.
    """

    def __init__(
        self, experiment: Experiment, prior: Prior | None, client: NodeClient[QueueTransport]
    ) -> None:
        assert prior and experiment.agent_spec.episode_observer
        saved = read_checkpoint(experiment.checkpoint) if experiment.checkpoint else None
        context = ObserverContext(
            seed=experiment.config.run.seed,
            buffer_size=experiment.buffer_size,
            keep_alive=client.keep_alive,
            prior=make_prior_replay(experiment, experiment.learned_prior(prior)).view,
            policy=saved.policy if saved else None,
        )
        self._client, self._observer = client, experiment.agent_spec.episode_observer(context)
        self._steps = 0
        if saved:
            replay = OnlineReplay(experiment, self._observer)
            replay.add(replay.logged(saved, client.keep_alive))
            self._steps = replay.buffer.added
        self._publish()

    def step(self) -> bool:
        episodes = self._client.transport.take(EPISODES)
        for info, arrays in episodes:
            self._observer.observe(BatchWithExtras(Batch(**arrays["batch"]), arrays["extras"]))
            self._steps = info["step"]
        if episodes:
            self._publish()
        return bool(episodes)

    def close(self) -> None:
        pass

    def _publish(self) -> None:
        observer = self._observer
        results = {"samplers": observer.for_samplers(), "actors": observer.for_actors()}
        info = {"step": self._steps, "metrics": observer.metrics()}
        bundle = Bundle(info, results | {"embeddings": observer.embeddings()})
        self._client.put(weights_table(OBSERVER), bundle)


class RemoteObserver:
    """An `EpisodeObserver` that passes episodes to the node, and gives its newest results."""

    def __init__(self, client: NodeClient) -> None:
        self._client, self._steps = client, 0

    @property
    def is_current(self) -> bool:
        """Whether the results take every episode so far into account."""
        return self._newest.info["step"] >= self._steps

    def observe(self, episode: BatchWithExtras) -> None:
        self._steps += len(episode.extras)
        if not self.is_current:  # The node reads a resumed run's episodes for itself.
            self._client.put(EPISODES, Bundle({"step": self._steps}, episode))

    def for_samplers(self) -> dict[str, Any]:
        return self._newest.arrays["samplers"]

    def for_actors(self) -> dict[str, Any]:
        return self._newest.arrays["actors"]

    def metrics(self) -> dict[str, float]:
        return self._newest.info["metrics"]

    def embeddings(self) -> dict[str, np.ndarray]:
        return self._newest.arrays.get("embeddings", {})

    @property
    def _newest(self) -> Bundle:
        return self._client.get_variables([OBSERVER])[0]
