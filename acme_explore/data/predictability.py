"""Measures how far a source's actions follow from what came before them."""

import numpy as np

from acme_explore.data.prior import PriorShard

_SAMPLES = 10_000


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
