"""The prior data as a recipe's transform gives it."""

import hashlib
from collections.abc import Mapping
from typing import Any

from acme_explore.data.derived import derived
from acme_explore.data.prior import Prior
from acme_explore.runtime.bundle import Bundle
from acme_explore.runtime.plan import Plan
from acme_explore.runtime.transport.link import Link, Report

_REPORTED_EPISODES = 100


def transformed_prior(plan: Plan, prior: Prior, stages: Mapping[str, Any], link: Link) -> Prior:
    """Whichever node asks first does the work, and the others find it in the cache."""
    transform = plan.recipe.transform
    if not transform:
        return prior

    def on_progress(text: str, done: int, total: int | None) -> None:
        link.keep_alive()
        if done % _REPORTED_EPISODES == 0:
            link.report(Report.ACTIVITY, text=text, done=done, total=total)

    weights = stages[transform.stage]
    key = plan.config.run.method, hashlib.sha256(Bundle({}, weights).encode()).hexdigest()
    return derived(prior, transform.for_prior(weights), key, on_progress)
