"""Runs a recipe's stages."""

from typing import Any

from acme_explore.agents.steps import Inputs, stage_step
from acme_explore.data.prior import Prior
from acme_explore.runtime.nodes.prior_rows import PriorRows
from acme_explore.runtime.plan import Plan
from acme_explore.runtime.transport.link import Link, Report


def run_stages(plan: Plan, prior: Prior | None, link: Link) -> dict[str, Any]:
    """Returns each stage's weights, by its model's name."""
    weights = {}
    for stage in plan.recipe.stages:
        assert prior is not None
        name, rows = stage.model.name, PriorRows(plan, prior)
        trainer = plan.trainer([stage.model], stage_step(stage), Inputs(prior=rows.ring.rows))
        done = 0
        while done < stage.steps:
            stop = min(stage.steps, rows.prepare(done))
            done = trainer.advance(Inputs(prior=rows.ring.rows), done, stop)
            link.report(Report.ACTIVITY, text=f"pre-training {name}", done=done, total=stage.steps)
            link.keep_alive()
        link.write({"source": name, "env_steps": 0, **trainer.take_metrics()})
        weights[name] = trainer.weights(name)
    return weights
