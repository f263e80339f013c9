"""Measures the prior data for `auto`'s choice. It reads no reward and no terminal."""

import numpy as np

from acme_explore.agents.auto.choices import PriorSummary
from acme_explore.agents.planner.features import Steps, slow_features
from acme_explore.data.prior import Prior, PriorShard

_SAMPLES, _STEPS = 10_000, 50_000


def measured(summary: PriorSummary, prior: Prior) -> PriorSummary:
    """Returns the summary with what it says of states and actions measured."""
    steps = _some_episodes(max(prior.shards, key=lambda shard: shard.transitions))
    features = slow_features(steps)
    changes = steps.changes(steps.windows(features.horizon))
    distances = np.linalg.norm(changes @ features.projection, axis=1)
    is_fixed = (steps.next_observation == steps.observation).all(axis=0)
    return summary._replace(
        longest_episode=prior.longest_episode,
        action_predictability=max(map(action_predictability, prior.shards)),
        slow_features=features.projection.shape[1],
        steadiness=float(np.median(distances)),
        spread=features.spread,
        has_many_scenes=bool(np.ptp(steps.observation[:, is_fixed], axis=0).any()),
    )


def _some_episodes(shard: PriorShard) -> Steps:
    """Returns about `_STEPS` transitions, from the beginnings of evenly spaced episodes."""
    lengths = shard.lengths - 1
    every = slice(None, None, max(1, shard.transitions // _STEPS))
    firsts, kept = (np.cumsum(lengths) - lengths)[every], lengths[every].clip(max=_STEPS)
    left = np.repeat(np.cumsum(kept), kept) - np.arange(kept.sum()) - 1
    batch = shard.transitions_at(np.repeat(firsts + kept - 1, kept) - left)
    return Steps(batch.observation, batch.action, batch.next_observation, left)


def action_predictability(shard: PriorShard) -> float:
    """Returns the adjusted R^2 of a linear fit of actions to the state and the last action."""
    count = shard.transitions - 1
    numbers = 1 + np.sort(np.random.default_rng(0).choice(count, min(count, _SAMPLES), False))
    now, before = shard.transitions_at(numbers), shard.transitions_at(numbers - 1)
    inputs = np.hstack([now.observation, before.action]).astype(np.float64)
    spare = len(numbers) - inputs.shape[1] - 1
    if spare <= 0 or not (variance := now.action.var(axis=0, ddof=1).sum()):
        return 0.0
    inputs, actions = inputs - inputs.mean(axis=0), now.action - now.action.mean(axis=0)
    residuals = actions - inputs @ np.linalg.lstsq(inputs, actions, rcond=None)[0]
    return float(1 - (residuals**2).sum() / spare / variance)
