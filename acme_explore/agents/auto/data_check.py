"""Decides whether the prior data holds skills that `auto` can learn."""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from acme_explore.agents.spec import AgentSpec
    from acme_explore.data.prior import Prior, PriorShard

_SAMPLES = 10_000
_LEAST_PREDICTABILITY = 0.05


def fit_to_prior(
    settings: Any, agent_spec: "AgentSpec", prior: "Prior"
) -> tuple[dict[str, Any], str] | None:
    """Falls back to held actions if skills were chosen by default, and the data holds none.

    An auto-encoder that is trained on random actions decodes every skill to the same action.
    """
    transform = agent_spec.transform
    if settings.skills or not transform:
        return None
    if transform.refusal(prior.longest_episode):
        return {"skills": "held"}, "The prior's episodes are too short to learn skills from"
    learns_skills = len(agent_spec.stages) > 1
    if learns_skills and max(map(action_predictability, prior.shards)) < _LEAST_PREDICTABILITY:
        return {"skills": "held"}, "The prior's actions look random, and hold no skills to learn"
    return None


def action_predictability(shard: "PriorShard") -> float:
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
