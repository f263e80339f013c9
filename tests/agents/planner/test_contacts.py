"""Which steps a wall stopped, for a point that has momentum and a top speed."""

import numpy as np

from acme_explore.agents.planner.contacts import FreeMotion
from acme_explore.agents.planner.features import Steps, slow_features


def walk(noise=0.0, count=6000):
    """Returns steps in a square room, which of them hit a wall, and which are at the top speed."""
    rng, state, action, rows = np.random.default_rng(0), np.zeros(4), np.zeros(2), []
    for _ in range(count):
        action = np.clip(0.95 * action + rng.normal(0, 0.2, 2), -1, 1)
        free = 0.7 * state[2:] + 0.03 * action + rng.normal(0, noise, 2)
        velocity = free.clip(-0.09, 0.09)
        is_stopped = np.abs(state[:2] + velocity) > 6
        following = np.append(state[:2] + velocity * ~is_stopped, velocity * ~is_stopped)
        lost = np.abs(velocity * is_stopped).max()
        rows.append((state, action, following, lost, np.abs(free).max() > 0.092))
        state = following
    *columns, lost, is_fastest = map(np.array, zip(*rows, strict=True))
    return Steps(*columns, np.arange(count)[::-1]), lost, is_fastest


def test_a_wall_is_a_contact_and_the_top_speed_is_none():
    steps, lost, is_fastest = walk()
    contacts = FreeMotion(slow_features(steps), steps).contacts(steps)
    assert (lost > 0.015).sum() > 100 and (is_fastest & (lost == 0)).sum() > 100
    assert contacts[lost > 0.015].mean() > 0.95 and not contacts[lost == 0].any()


def test_a_body_whose_moves_cannot_be_predicted_has_no_contacts():
    steps, lost, _ = walk(noise=0.02)
    assert lost.any() and not FreeMotion(slow_features(steps), steps).contacts(steps).any()
