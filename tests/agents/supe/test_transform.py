"""Transitions of skills, from online chunks and from prior episodes."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from acme_explore.agents.core.spec import Trajectory
from acme_explore.agents.supe.transform import SkillTransform
from acme_explore.agents.supe_counts.learning import ObservationStats
from acme_explore.replay.batch import concatenate
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.chunks import Chunk

LINE = TransitionLayout(1, 1)
HALVING = SkillTransform(LINE, "skills", (1, 0.5, 0.25), ObservationStats(1, 3).encode)


def skill_transitions(rewards, cuts, terminal=False):
    """Sends an episode along a line through the transform, in chunks that end at `cuts`."""
    join, length, parts = HALVING.for_online(), len(rewards), []
    steps = np.arange(length + 1, dtype=np.float32)
    discount = 1 - terminal * (steps == length - 1).astype(np.float32)
    columns = steps[:, None], steps[:, None], np.float32([*rewards, 0]), discount
    columns += steps == 0, steps == length, steps < 0, 0 * steps
    for start, stop in zip([0, *cuts], [*cuts, length], strict=True):
        own = slice(start, stop + 1)
        chunk = Chunk(*(c[own] for c in columns), 0, start, 0, note=steps[own, None] // 3)
        parts.append(join(chunk, chunk.transitions()))
    return concatenate(parts)


@pytest.mark.parametrize(("terminal", "last_reward"), [(True, -1.5), (False, -1.75)])
def test_a_skills_reward_is_its_discounted_sum_scaled_up_if_truncated(terminal, last_reward):
    transitions = skill_transitions([4, 2, 8, -1, -1], [], terminal)
    assert transitions.reward == approx([7] * 3 + [last_reward] * 2)
    assert transitions.observation.ravel().tolist() == [0, 0, 0, 3, 3]
    assert transitions.next_observation.ravel().tolist() == [3, 3, 3, 5, 5]
    assert transitions.action.ravel().tolist() == [0, 0, 0, 1, 1]
    assert transitions.mask.tolist() == [1] * 3 + [not terminal] * 2


@given(st.sets(st.integers(1, 10)), st.booleans())
def test_transitions_do_not_depend_on_where_chunks_end(cuts, terminal):
    cut, whole = (skill_transitions(range(11), each, terminal) for each in (sorted(cuts), []))
    assert all(map(np.array_equal, cut, whole))


@pytest.mark.parametrize("length", [2, 3, 4, 70])
def test_each_prior_window_is_one_transition(length):
    steps = np.arange(length + 1, dtype=np.float32)[:, None]
    found = [
        (first, choice, last)
        for states, choices in HALVING.for_prior({})(Trajectory(steps, steps[:-1]))
        for first, choice, last in zip(states[:-1], choices, states[1:], strict=True)
    ]
    assert np.ravel(sorted(found)) == approx([s + i for s in range(length - 2) for i in (0, 1, 3)])


@pytest.mark.parametrize(("length", "expected"), [(0, []), (1, [0, 0, 1]), (2, [0, 0.5, 2])])
def test_a_short_episode_can_be_kept_as_one_transition(length, expected):
    steps = np.arange(length + 1, dtype=np.float32)[:, None]
    convert = dataclasses.replace(HALVING, keeps_short=True).for_prior({})
    found = [(at[0], *choices, *at[1:]) for at, choices in convert(Trajectory(steps, steps[:-1]))]
    assert np.ravel(found).tolist() == expected


@pytest.mark.parametrize("length", [1, 2])
def test_a_short_episode_gets_its_mean_action_without_the_encoder(length):
    steps = np.random.default_rng(0).uniform(-1, 1, (length + 1, 1)).astype(np.float32)
    transform = dataclasses.replace(HALVING, keeps_short=True, encode=lambda *_: pytest.fail())
    (episode,) = transform.for_prior({})(Trajectory(steps, steps[:-1]))
    assert episode.action.dtype == np.float32
    assert np.array_equal(episode.action, HALVING.encode({}, None, steps[None, :-1]))
