"""The chunks that an actor makes of stacked frames."""

import numpy as np
import pytest
from frame_helpers import PIXELS, TASK, assert_stacks_follow_their_episodes

from acme_explore.agents.core.acting import StochasticActorCore
from acme_explore.replay.batch import concatenate
from acme_explore.replay.chunks import Chunk
from acme_explore.runtime.nodes.adder import ChunkAdder
from acme_explore.runtime.nodes.env_loop import GenericActor


@pytest.mark.parametrize("chunk_length", [1, 2, 7])
def test_chunks_carry_single_frames_and_give_back_the_stacks_that_the_actor_saw(chunk_length):
    chunks, seen = [], []
    environment = TASK.make_environment()
    adder = ChunkAdder(chunk_length, chunks.append, 3)
    actor = GenericActor(environment, StochasticActorCore(1, 9), lambda: None, adder)
    choose = actor.select_action
    actor.select_action = lambda observation: seen.append(observation) or choose(observation)
    for seed in range(3):
        actor.run_episode(seed)
    assert {chunk.observation.shape[1] for chunk in chunks} == {PIXELS.frame_bytes}
    batch = concatenate([Chunk.from_item(c.to_item(7)).transitions() for c in chunks])
    np.testing.assert_array_equal(batch.observation, seen)
    assert_stacks_follow_their_episodes(batch)
