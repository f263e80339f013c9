"""The lines with which a run introduces itself."""

from collections.abc import Iterator

import numpy as np

from acme_explore.data.prior import Prior
from acme_explore.envs.wrappers import describe_default_limit
from acme_explore.runtime.configure import describe_choice
from acme_explore.runtime.memory import update_bytes
from acme_explore.runtime.prepare import Prepared, Request, replay_bytes


def describe_run(request: Request, prepared: Prepared) -> list[str]:
    from acme_explore.runtime.nodes.env_loop import evaluation_limit

    experiment, prior = prepared.experiment, prepared.prior
    run, names = experiment.config.run, experiment.config.prior.sources
    labelers = f", labelers={run.labelers}" if experiment.agent_spec.labelers else ""
    launch = f"{request.launch}, seed={run.seed}, actors={run.actors}{labelers}"
    if control_hz := experiment.config.task.control_hz:
        launch = f"one environment at {control_hz:g} Hz, seed={run.seed}"
    memory = f"Replay takes {replay_bytes(experiment) / 1e6:,.1f} MB"
    if experiment.task.spec.pixels:
        memory += f", and an update about {update_bytes(experiment) / 1e6:,.0f} MB"
    lines = [
        f"Training {run.method} on {experiment.config.task.env} for {run.max_steps:,} steps "
        f"({launch}). {memory}."
    ]
    if choice := experiment.config.choice:
        lines.append(describe_choice(choice))
    if cameras := experiment.task.spec.cameras:
        lines.append(
            f"Cameras: {', '.join(cameras.keys) or 'one'}, at {cameras.side} by {cameras.side} "
            f"pixels. {prepared.origin['image_encoder']['name']} gives {cameras.features} features "
            "for each."
        )
    if prior:
        lines += _describe_prior(prior, prepared)
    elif prepared.recorded:
        lines.append("This method uses the prior data only for the robot's limits and warm-up.")
    elif names:
        lines.append(f"This method uses no prior data, so {', '.join(names)} is not read.")
    if description := experiment.agent_spec.description:
        lines.append(description)
    if not experiment.checkpoint and run.earlier_runs:
        lines += _describe_stages(prepared)
    if not experiment.task.states_time_limit:
        lines.append(describe_default_limit(experiment.config.task.env))
    if limit := evaluation_limit(run, experiment.task):
        lines.append(
            f"With a time limit of {experiment.task.episode_steps:,} steps an episode may never "
            f"end, so evaluation cuts each at {limit:,}. See max_episode_steps."
        )
    lines += prepared.notes
    lines += [f"warning: {warning}" for warning in prepared.warnings]
    if prepared.continuation:
        lines += prepared.continuation.describe(experiment)
    elif request.resume:
        none_yet = "" if experiment.checkpoint else ": the run stopped before its first checkpoint"
        lines.append(f"Resuming from step {prepared.start.step:,}{none_yet}.")
    return lines


def _describe_stages(prepared: Prepared) -> Iterator[str]:
    from acme_explore.runtime.warm_start import reused_stages

    experiment = prepared.experiment
    run, reused = experiment.config.run.earlier_runs[-1], reused_stages(experiment)
    for name in (stage.model.name for stage in experiment.agent_spec.stages):
        if name in reused:
            yield f"Reusing the {name} of {run}."
        else:
            yield (
                f"Pre-training the {name}, since {run} has none to reuse for this data and these "
                "settings."
            )


def _describe_prior(prior: Prior, prepared: Prepared) -> Iterator[str]:
    experiment = prepared.experiment
    names = experiment.config.prior_names
    for name, shard, share in zip(names, prior.shards, prior.shares, strict=True):
        labels = "with true labels" if experiment.agent_spec.reads_prior_labels else "unlabeled"
        if experiment.config.prior.has_labels:
            labels = _describe_known(shard.rewards)
        labels += "" if experiment.agent_spec.prior_spec.reads_actions else " and without actions"
        portion = f", for {share:.0%} of prior transitions" if len(prior.shards) > 1 else ""
        yield (
            f"Prior data: {shard.transitions:,} transitions in {shard.episodes:,} episodes from "
            f"{name}, {labels}{portion}."
        )
        if shard.clipped:
            yield (
                f"{shard.clipped:,} of its {shard.transitions * shard.action_size:,} action values "
                "are outside the environment's bounds, and are clipped. See prior_action_range."
            )
    if prior.transitions > experiment.prior_capacity:
        is_fixed = experiment.agent_spec.holds_prior_episodes
        held = "some episodes, sampled once" if is_fixed else "a changing window of it"
        yield f"That is more than prior_memory_mb, so the learner holds {held}."


def _describe_known(rewards: np.ndarray) -> str:
    if not len(known := rewards[~np.isnan(rewards)]):
        return "unlabeled"
    at_best = (known == known.max()).sum()
    return (
        f"with {len(known):,} known rewards, of which {at_best:,} are the highest, {known.max():g}"
    )
