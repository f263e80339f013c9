"""An actor: runs episodes and sends them on in chunks."""

import itertools

from acme_explore.replay.chunks import Chunk
from acme_explore.runtime.nodes.adder import ChunkAdder
from acme_explore.runtime.nodes.rollout import Rollout
from acme_explore.runtime.plan import Plan
from acme_explore.runtime.storage.checkpoints import read_checkpoint
from acme_explore.runtime.transport.link import Link
from acme_explore.seeds import derive_seed


class ActorNode:
    """Takes new weights between chunks, so that each chunk has one version."""

    def __init__(self, plan: Plan, index: int, link: Link) -> None:
        self._plan = plan
        self._link = link
        first = read_checkpoint(plan.checkpoint).next_episode if plan.checkpoint else 0
        self._episodes = itertools.count(first + index, plan.config.run.actors)
        self._environment = plan.task.make_environment()
        self._adder = ChunkAdder(plan.chunk_length, self._send)
        self._rollout = Rollout(self._environment, plan.recipe.acting, link.keep_alive, self._adder)

    def step(self) -> bool:
        """Runs one episode."""
        if self._link.stopping:
            return False
        self._take_weights()
        self._adder.episode = episode = next(self._episodes)
        self._rollout.run_episode(derive_seed(self._plan.config.run.seed, "episode", episode))
        return True

    def close(self) -> None:
        self._environment.close()

    def _send(self, chunk: Chunk) -> None:
        self._link.put_chunks(self._plan.actor_tables, [chunk], self._plan.chunk_length)
        self._link.poll()
        self._take_weights()

    def _take_weights(self) -> None:
        names = self._plan.recipe.acting.weight_names
        bundles = dict(zip(names, self._link.get_variables(names), strict=True))
        self._rollout.weights = {name: bundle.arrays for name, bundle in bundles.items()}
        self._rollout.step = self._adder.version = bundles[self._plan.recipe.rule.name].info["step"]
