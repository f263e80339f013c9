"""Benchmarks actors and the Reverb transport, with a real server in this process."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import acme
import dm_env
import gymnasium
import jax
import numpy as np
import reverb
from acme import adders, datasets
from acme.adders import reverb as reverb_adders

from acme_explore.benchmarks.measuring import Timing, compare, repeated
from acme_explore.envs.task import load_task
from acme_explore.replay.chunks import Chunk, rebuild_episodes
from acme_explore.runtime.buffers import OnlineReplay
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.launchers.launchpad.reverb_transport import (
    ReverbTransport,
    make_reverb_tables,
)
from acme_explore.runtime.launchers.launchpad.server import temporary_server
from acme_explore.runtime.nodes.actor import ActorNode
from acme_explore.runtime.nodes.adder import ChunkAdder
from acme_explore.runtime.transport.client import NodeClient
from acme_explore.runtime.transport.interface import INCOMING

_ANT_MAZE = "AntMaze_UMaze-v5"
_EPISODE_STEPS = 1024
_QUEUE_SIZE = 100_000  # So large that no queue fills, since no learner is measured here.
NULL_ENV = {
    "env": "acme_explore.benchmarks.null_env:NullEnv",
    "env_kwargs": {"observation_size": 29, "action_size": 8},
}


def against_acme(timing: Timing) -> dict[str, Any]:
    """Each side adds an episode step by step, then reads each of its transitions once."""
    experiment = experiment_for(NULL_ENV | {"max_steps": 2**31 - 1})
    observations = np.random.default_rng(0).random((_EPISODE_STEPS + 1, 29), np.float32)
    action = np.zeros(8, np.float32)

    def add_episode(adder: adders.Adder) -> None:
        adder.add_first(dm_env.restart(observations[0]))
        for observation in observations[1:-1]:
            adder.add(action, dm_env.transition(0.0, observation))
        adder.add(action, dm_env.truncation(0.0, observations[-1]))

    with serving(experiment) as connect, _acme_replay(experiment) as (acme_adder, batches):
        actor, learner, replay = connect("actor"), connect("learner"), OnlineReplay(experiment)
        length = experiment.chunk_length
        adder = ChunkAdder(length, lambda chunk: actor.put_chunks([INCOMING], [chunk], length))

        def ours() -> int:
            before = replay.env_steps
            adder.episode += 1
            add_episode(adder)
            learner.poll()
            replay.add(learner.transport.take_chunks(INCOMING))
            return replay.env_steps - before

        def baseline() -> int:
            add_episode(acme_adder)
            return len(next(batches).data.reward)

        return compare(repeated(ours), repeated(baseline), timing) | {"unit": "transitions/s"}


def against_bare_env(timing: Timing, envs: int) -> dict[str, Any]:
    """The actor samples a policy of the paper's size, and finds new weights after every write."""
    experiment = experiment_for({"env": _ANT_MAZE, "start_training": 0, "envs_per_actor": envs})
    rule = experiment.agent_spec.rule
    env = gymnasium.make(_ANT_MAZE, disable_env_checker=True)
    weights = jax.tree.map(np.array, rule.weights(rule.init(jax.random.key(0))))
    episode_steps = env.spec.max_episode_steps if env.spec else None
    assert episode_steps
    chunks: list[Chunk] = []

    with serving(experiment) as connect:
        client, learner = connect("actor"), connect("learner")
        learner.publish_weights(rule.name, weights, step=0)
        actor = ActorNode(experiment, 0, client)

        def run_actor() -> int:
            client.wait_until(actor.step)
            return episode_steps if envs == 1 else envs * experiment.chunk_length

        while not any(chunk.ends_episode for chunk in chunks):
            run_actor()
            learner.poll()
            chunks += learner.transport.take_chunks(INCOMING)
        # The baseline replays the actor's actions, since the physics takes longer for some actions.
        actions = next(rebuild_episodes(chunks))["action"][:-1]

        def run_bare_env() -> int:
            env.reset()
            for action in actions:
                env.step(action)
            return len(actions)

        return compare(repeated(run_actor), repeated(run_bare_env), timing) | {"unit": "steps/s"}


def experiment_for(settings: dict[str, Any]) -> Experiment:
    config = resolve({"method": "online", "actors": 1, **settings}, {})
    return Experiment(config, load_task(config.task), Path())


@contextlib.contextmanager
def serving(experiment: Experiment) -> Iterator[Callable[[str], NodeClient]]:
    """Starts a Reverb server, and yields a function that connects a node by its name."""
    tables = experiment.tables()
    enlarged = dataclasses.replace(tables, queues=dict.fromkeys(tables.queues, _QUEUE_SIZE))
    with temporary_server(make_reverb_tables(enlarged)) as address:
        yield lambda node: NodeClient(node, UncachedTransport(reverb.Client(address), 30))


class UncachedTransport(ReverbTransport):
    """Fetches the weights again after every poll, as if a learner had just published."""

    def poll(self) -> None:
        super().poll()
        self._fetched.clear()


@contextlib.contextmanager
def _acme_replay(experiment: Experiment) -> Iterator[tuple[adders.Adder, Iterator[Any]]]:
    spec = acme.make_environment_spec(experiment.task.make_environment())
    signature = reverb_adders.NStepTransitionAdder.signature(spec)
    table = reverb.Table.queue(
        reverb_adders.DEFAULT_PRIORITY_TABLE, _QUEUE_SIZE, signature=signature
    )
    with temporary_server([table]) as address:
        client = reverb.Client(address)
        dataset = datasets.make_reverb_dataset(
            client.server_address, batch_size=_EPISODE_STEPS, num_parallel_calls=1
        )
        yield reverb_adders.NStepTransitionAdder(client, 1, 0.99), dataset.as_numpy_iterator()
