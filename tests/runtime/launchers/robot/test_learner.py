"""The learner under `control_hz`, which cannot hold the robot back."""

import dataclasses

import numpy as np
from helpers import CORRIDOR
from workbench import experiment_of

from acme_explore.agents.core.acting import StochasticActorCore
from acme_explore.runtime.nodes.adder import ChunkAdder
from acme_explore.runtime.nodes.env_loop import GenericActor
from acme_explore.runtime.nodes.learner import LearnerNode
from acme_explore.runtime.transport.client import NodeClient
from acme_explore.runtime.transport.in_process import InProcessTables, InProcessTransport
from acme_explore.runtime.transport.interface import INCOMING, REPORTS


def test_it_takes_every_step_and_updates_only_for_the_last_half_minute(tmp_path):
    settings = {"method": "online", "control_hz": 0.5, "max_steps": 400, "eval_episodes": 0}
    experiment = dataclasses.replace(experiment_of(CORRIDOR, **settings), folder=tmp_path)
    transport, chunks = InProcessTransport(InProcessTables(experiment.tables()), lambda: None), []
    with experiment_of(CORRIDOR, control_hz=10_000).task.make_environment() as environment:
        adder = ChunkAdder(20, chunks.append)
        actor = GenericActor(environment, StochasticActorCore(1, np.inf), lambda: None, adder)
        while sum(chunk.length for chunk in chunks) < 400:
            adder.episode += 1
            actor.run_episode(adder.episode)
    transport.put_chunks([INCOMING], chunks, 20, None)

    learner = LearnerNode(experiment, None, NodeClient("learner", transport))
    while learner.step():
        pass
    learner.close()
    rows = (report.info.get("row", {}) for report in transport.take(REPORTS))
    *_, before, last = (row for row in rows if row.get("source") == "learner")
    assert (before["critic_updates"], last["critic_updates"], last["env_steps"]) == (0, 2 * 15, 400)
    assert last["updates_per_step"] == 0.3
