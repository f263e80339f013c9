"""An actor: runs episodes and sends them on in chunks."""

import itertools
import secrets
import time
from collections.abc import Iterator

from acme_explore.replay.chunks import Chunk
from acme_explore.replay.rounds import Rounds
from acme_explore.runtime.nodes.adder import ChunkAdder
from acme_explore.runtime.nodes.lanes import Lanes
from acme_explore.runtime.nodes.rollout import Rollout
from acme_explore.runtime.plan import Plan
from acme_explore.runtime.storage.checkpoints import read_checkpoint
from acme_explore.runtime.transport.link import Link
from acme_explore.seeds import derive_seed

_PATIENCE_SECONDS = 3.0


class ActorNode:
    """Takes new weights between chunks, so that each chunk has one version."""

    def __init__(self, plan: Plan, index: int | None, link: Link) -> None:
        self._plan = plan
        self._link = link
        self._episodes = _episode_numbers(plan, index)
        self._unsent: list[Chunk] = []
        count = plan.envs_per_actor
        self._adders = [
            ChunkAdder(plan.chunk_length, self._collect, plan.task.spec.frame_stack)
            for _ in range(count)
        ]
        self._rollouts = [
            Rollout(plan.task.make_environment(), plan.recipe.acting, link.keep_alive, adder)
            for adder in self._adders
        ]
        lanes = Lanes(self._rollouts, plan.recipe.acting, self._begin_episode)
        self._lanes = lanes if count > 1 or plan.recipe.rounds else None
        self._round, self._waits_until = range(0), 0.0

    def step(self) -> bool:
        """Runs an episode, or a chunk in each of several environments, or its part of a round."""
        if self._link.stopping or self._plan.recipe.is_offline:
            return False
        self._take_weights()
        if rounds := self._plan.recipe.rounds:
            return self._take_part(rounds)
        if self._lanes:
            self._step_lanes(self._plan.chunk_length)
        else:
            self._rollouts[0].run_episode(self._begin_episode(0))
        return True

    def close(self) -> None:
        for rollout in self._rollouts:
            rollout.environment.close()

    def _take_part(self, rounds: Rounds) -> bool:
        """If the next policy is long in coming, another actor may be lost, so it stands in."""
        rows, began = rounds.around(self._adders[0].version), time.monotonic()
        if rows == self._round and began < self._waits_until:
            return False
        self._step_lanes(len(rows) // rounds.environments)
        ended = time.monotonic()
        self._round, self._waits_until = rows, ended + max(_PATIENCE_SECONDS, ended - began)
        return True

    def _step_lanes(self, steps: int) -> None:
        assert self._lanes
        for _ in range(steps):
            self._lanes.step()
        for adder in self._adders:
            adder.flush()
        self._send()

    def _begin_episode(self, lane: int) -> int:
        self._adders[lane].episode = episode = next(self._episodes)
        return derive_seed(self._plan.config.run.seed, "episode", episode)

    def _collect(self, chunk: Chunk) -> None:
        self._unsent.append(chunk)
        if not self._lanes:
            self._send()
            self._link.poll()
            self._take_weights()

    def _send(self) -> None:
        chunks, self._unsent = self._unsent, []
        self._link.put_chunks(self._plan.actor_tables, chunks, self._plan.chunk_length)

    def _take_weights(self) -> None:
        names = self._plan.recipe.acting.weight_names
        bundles = dict(zip(names, self._link.get_variables(names), strict=True))
        for rollout, adder in zip(self._rollouts, self._adders, strict=True):
            rollout.weights = {name: bundle.arrays for name, bundle in bundles.items()}
            rollout.step = adder.version = bundles[self._plan.recipe.rule.name].info["step"]


def _episode_numbers(plan: Plan, index: int | None) -> Iterator[int]:
    """An actor that restarts or joins cannot know which numbers are used, so it draws a range."""
    if index is None:
        return itertools.count((1 + secrets.randbits(30)) << 32)
    first = read_checkpoint(plan.checkpoint).next_episode if plan.checkpoint else 0
    return itertools.count(first + index, plan.config.run.actors)
