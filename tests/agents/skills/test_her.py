"""What skills and subgoal learners sample from replay."""

import functools

import jax
import numpy as np
import pytest
from pytest import approx
from skill_helpers import chaining

from acme_explore.agents.skills.config import ViskillSettings
from acme_explore.agents.skills.her import Episodes, SubgoalTransitions, sample_where

close = functools.partial(approx, abs=1e-5)
KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def bench():
    """A workbench whose replay buffer has wrapped around in the middle of an episode."""
    return chaining(6, replay_capacity=190)


def episodes_of(bench, source):
    space = bench.agent_spec.acting.space
    return Episodes(getattr(bench.inputs, source), getattr(space, source), space)


def test_hindsight_goals_come_from_later_in_the_same_subtask(bench):
    online, whole = episodes_of(bench, "online"), bench.chunks[-1]
    slots = np.full(20_000, (bench.replay.buffer.added - 25 + 12) % 190)
    batch = online.skill_batch(bench.experiment.config.agent, 0, slots, KEY)
    goals = [whole.note[0, :2], *whole.observation[13:16, :2]]
    shares = [(batch.x[:, 3:] == goal).all(axis=1).mean() for goal in goals]
    assert shares == approx([0.2, 0.266667, 0.266667, 0.266667], abs=0.01)
    assert sum(shares) == close(1)
    near = np.linalg.norm(batch.x[:, 3:] - goals[1], axis=1) <= 0.1
    assert (batch.reward == near - 1).all() and (batch.next_action == whole.action[13]).all()
    assert (batch.x[:, 3:] == batch.next_x[:, 3:]).all()


@pytest.mark.parametrize(("sampler", "last"), [("her", 24), ("her_seq", 23)])
def test_a_skill_samples_only_its_subtasks_transitions(bench, sampler, last):
    online, settings = episodes_of(bench, "online"), ViskillSettings("ddpg", sampler_type=sampler)
    progress = np.array(bench.replay.buffer.array)[:, bench.agent_spec.acting.space.progress]
    for in_chains in False, True:
        slots = sample_where(online.skill_mask(settings, 1, in_chains), (500,), KEY)
        clocks, is_alone = progress[slots].T
        assert set(clocks) == set(range(15, last + 1)) and is_alone.all() != in_chains


def test_subgoal_transitions_hold_their_subgoal_next_state_and_outcome(bench):
    online, wholes = episodes_of(bench, "online"), bench.chunks[6:]
    slots = np.flatnonzero(online.subgoal_mask(0, successful=False))
    transitions = online.subgoal_transitions(0, slots)
    found = {
        (*r.subgoal.tolist(), *r.next_state.tolist(), r.outcome.item())
        for r in map(SubgoalTransitions._make, zip(*transitions, strict=True))
    }
    assert found == {(*c.note[0, 2:], *c.observation[15, 8:11], c.success[24]) for c in wholes}
    assert online.subgoal_mask(0, successful=True).sum() == sum(c.reward[14] == 0 for c in wholes)
    demos = episodes_of(bench, "prior")
    slots = np.flatnonzero(demos.subgoal_mask(0, successful=True))
    transitions = demos.subgoal_transitions(0, slots)
    assert transitions.outcome.tolist() == [1] * 20
    assert np.allclose(transitions.subgoal, transitions.next_state[:, :2], atol=1e-3)
