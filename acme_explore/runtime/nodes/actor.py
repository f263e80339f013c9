"""The actor node, which runs episodes and sends them to the other nodes in chunks."""

import contextlib
import itertools
import secrets
import time
from collections.abc import Iterator

from acme_explore.agents.core.schedules import Rollout
from acme_explore.replay.chunks import Chunk
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.nodes.adder import ChunkAdder
from acme_explore.runtime.nodes.env_loop import GenericActor, VectorEnvLoop
from acme_explore.runtime.storage.checkpoints import read_checkpoint
from acme_explore.runtime.storage.stored_base import base_policy_of
from acme_explore.runtime.transport.client import NodeClient
from acme_explore.runtime.transport.interface import QueueTransport
from acme_explore.utils.seeds import derive_seed

_MIN_WEIGHTS_WAIT_SECONDS = 3.0  # After its share of a rollout, before an actor collects another.


class ActorNode:
    """Collects experience in one or more environments.

    It fetches new weights only between chunks, so that each chunk has one policy version. `index`
    is None for an actor that restarts, or that runs on another host than the head.
    """

    def __init__(
        self, experiment: Experiment, index: int | None, client: NodeClient[QueueTransport]
    ) -> None:
        self._experiment = experiment
        self._client = client
        self._schedule = experiment.agent_spec.schedule
        self._episodes = _episode_numbers(experiment, index)
        self._unsent: list[Chunk] = []
        task, acting = experiment.task, experiment.agent_spec.acting
        count = experiment.envs_per_actor
        self._adders = [
            ChunkAdder(experiment.chunk_length, self._collect, task.spec.frame_stack)
            for _ in range(count)
        ]
        seeds = _environment_seeds(experiment, index)
        self._actors = [
            GenericActor(
                task.make_environment(seed),
                acting,
                client.keep_alive,
                adder,
                base=base_policy_of(experiment.config, experiment.folder, task.spec),
            )
            for adder, seed in zip(self._adders, seeds, strict=False)
        ]
        vector_loop = VectorEnvLoop(self._actors, acting, self._begin_episode)
        self._vector_loop = vector_loop if count > 1 or self._schedule.collects_rollouts else None
        self._last_rollout: Rollout | None = None
        self._waits_until = 0.0

    def step(self) -> bool:
        """Collects an episode, a chunk in each of several environments, or a share of a rollout."""
        if self._client.stopping or not self._schedule.takes_env_steps:
            return False
        self._fetch_weights()
        if rollout := self._schedule.rollout_at(self._adders[0].version):
            return self._collect_share(rollout)
        if self._vector_loop:
            self._step_environments(self._experiment.chunk_length)
        else:
            self._actors[0].run_episode(self._begin_episode(0))
        return True

    def close(self) -> None:
        with contextlib.ExitStack() as closing:  # It closes the others if one raises.
            for actor in self._actors:
                closing.callback(actor.environment.close)

    def _collect_share(self, rollout: Rollout) -> bool:
        """Collects this actor's share of a rollout.

        If no new weights arrive in time, it collects another share, in case an actor has died.
        """
        began = time.monotonic()
        if rollout == self._last_rollout and began < self._waits_until:
            return False
        self._step_environments(rollout.steps_per_environment)
        ended = time.monotonic()
        self._last_rollout = rollout
        self._waits_until = ended + max(_MIN_WEIGHTS_WAIT_SECONDS, ended - began)
        return True

    def _step_environments(self, steps: int) -> None:
        assert self._vector_loop
        for _ in range(steps):
            self._vector_loop.step()
        for adder in self._adders:
            adder.flush()
        self._send()

    def _begin_episode(self, env_index: int) -> int:
        """Numbers an environment's next episode, and returns the episode's seed."""
        self._adders[env_index].episode = episode = next(self._episodes)
        return derive_seed(self._experiment.config.run.seed, "episode", episode)

    def _collect(self, chunk: Chunk) -> None:
        self._unsent.append(chunk)
        if not self._vector_loop:
            self._send()
            self._client.poll()
            self._fetch_weights()

    def _send(self) -> None:
        chunks, self._unsent = self._unsent, []
        experiment = self._experiment
        self._client.put_chunks(experiment.actor_tables, chunks, experiment.chunk_length)

    def _fetch_weights(self) -> None:
        names = self._experiment.agent_spec.acting.weight_names
        bundles = dict(zip(names, self._client.get_variables(names), strict=True))
        for actor, adder in zip(self._actors, self._adders, strict=True):
            actor.weights = {name: bundle.arrays for name, bundle in bundles.items()}
            actor.step = adder.version = bundles[self._experiment.agent_spec.rule.name].info["step"]


def _environment_seeds(experiment: Experiment, index: int | None) -> Iterator[int | None]:
    """Returns a seed for the constructor of each environment, which no other actor uses."""
    if index is None:
        return itertools.repeat(None)
    run = experiment.config.run
    return (derive_seed(run.seed, "environment", n) for n in itertools.count(index, run.actors))


def _episode_numbers(experiment: Experiment, index: int | None) -> Iterator[int]:
    """Returns episode numbers that no other actor uses.

    An actor without an index cannot know which numbers are taken, so it picks a random range.
    """
    if index is None:
        return itertools.count((1 + secrets.randbits(30)) << 32)
    first = read_checkpoint(experiment.checkpoint).next_episode if experiment.checkpoint else 0
    return itertools.count(first + index, experiment.config.run.actors)
