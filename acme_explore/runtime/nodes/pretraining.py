"""Runs a recipe's stages, or takes their results from the cache or an earlier run."""

from collections.abc import Mapping
from typing import Any

from acme_explore.agents.recipe import Stage
from acme_explore.agents.steps import Inputs, stage_step
from acme_explore.agents.trainer import Trainer
from acme_explore.data.prior import Prior
from acme_explore.replay.layouts import layout_of
from acme_explore.runtime.bundle import Bundle
from acme_explore.runtime.earlier_runs import reused_stages
from acme_explore.runtime.nodes.prior_rows import PriorEpisodes, PriorRows
from acme_explore.runtime.plan import Plan
from acme_explore.runtime.storage.stage_cache import read_stage, write_stage
from acme_explore.runtime.transport.link import Link, Report


def run_stages(plan: Plan, prior: Prior | None, link: Link) -> dict[str, Any]:
    """Returns each stage's weights, by its model's name."""
    weights = reused_stages(plan)
    for stage in (stage for stage in plan.recipe.stages if stage.model.name not in weights):
        assert prior is not None
        name, key = stage.model.name, _cache_key(stage, plan, prior)
        if result := key and read_stage(name, key):
            link.note(f"Took the pre-trained {name} from the cache.")
        else:
            result = _train(stage, plan, prior, weights, link)
            if key:
                write_stage(name, key, result)
        link.write({"source": name, "env_steps": 0, **result.info})
        weights[name] = result.arrays
    return weights


def start_from_stages(plan: Plan, trainer: Trainer, weights: Mapping[str, Any]) -> None:
    """Gives the trainer's models the results of the stages that are meant for them."""
    for stage in plan.recipe.stages:
        for name in trainer.states.keys() & stage.initialises:
            trainer.adopt(name, weights[stage.model.name])


def _cache_key(stage: Stage, plan: Plan, prior: Prior) -> list[Any] | None:
    if stage.depends_on is None:
        return None
    data = prior.fingerprint(), prior.weights, min(plan.budget_rows, prior.transitions)
    return [stage.depends_on, stage.steps, plan.config.run.seed, plan.task.spec, *data]


def _train(
    stage: Stage, plan: Plan, prior: Prior, earlier: Mapping[str, Any], link: Link
) -> Bundle:
    name, holder = stage.model.name, PriorEpisodes if stage.needs_episodes else PriorRows
    held = holder(plan, prior, layout_of(plan.task.spec))
    trainer = plan.trainer([stage.model], stage_step(stage), Inputs(prior=held.rows))
    start_from_stages(plan, trainer, earlier)
    done = 0
    while done < stage.steps:
        stop = min(stage.steps, held.prepare(done))
        done = trainer.advance(Inputs(prior=held.rows), done, stop)
        link.report(Report.ACTIVITY, text=f"pre-training {name}", done=done, total=stage.steps)
        link.keep_alive()
    return Bundle(trainer.take_metrics(), trainer.weights(name))
