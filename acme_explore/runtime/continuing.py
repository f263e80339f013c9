"""`continue_from`: a new run that goes on from an earlier one, with other data or settings.

The new folder gets a copy of the earlier run's checkpoint and experience. From then on the run is
a resumed one, under every launcher, and needs the earlier run no more.
"""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from acme_explore.agents.core.spec import AgentSpec, CatchesUp, Model
from acme_explore.agents.registry import find_method
from acme_explore.config.keys import keys_where
from acme_explore.config.settings import Config
from acme_explore.data.prior import Prior
from acme_explore.errors import InputError
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.storage import checkpoints
from acme_explore.runtime.storage.checkpoints import Checkpoint
from acme_explore.runtime.storage.chunk_log import ChunkLog, read_chunks
from acme_explore.runtime.storage.restore import ResumePoint, open_run
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.storage.stored_task import changed_spaces, stored_task
from acme_explore.runtime.warm_start import naming_setting, stage_digests
from acme_explore.utils import trees

_AFRESH = (
    "To start afresh from its experience, use `finetune --afresh` or from_run=. To learn a "
    "correction to its policy, give it as base_policy."
)
_OF_THE_WINDOW = "labelers", "prior_window", "prior_memory_mb", "relabel_ratio", "start_training"


class Continuation(NamedTuple):
    """An earlier run, and the new run's first checkpoint, whose `log_position` is still its own."""

    run: RunFolder
    checkpoint: Checkpoint

    def start(self, experiment: Experiment) -> ResumePoint:
        path = checkpoints.checkpoint_path(experiment.folder, self.checkpoint.env_steps)
        return ResumePoint(path, self.checkpoint.trained_steps[experiment.agent_spec.rule.name])

    def copy_to(self, folder: Path) -> None:
        """Writes the checkpoint last, so that a start that was cut short is simply made again."""
        log = ChunkLog(folder)
        try:
            for chunk in read_chunks(self.run.path, self.checkpoint.log_position):
                log.append(chunk)
            first = dataclasses.replace(self.checkpoint, log_position=log.commit())
        finally:
            log.close()
        checkpoints.write_checkpoint(
            folder, first.env_steps, checkpoints.encode_checkpoint(first), keep=1
        )

    def describe(self, experiment: Experiment) -> Iterator[str]:
        yield (
            f"Going on from {self.run.path}, with its networks and its experience. Steps count on "
            f"from {self.start(experiment).step:,}."
        )
        if transform := experiment.agent_spec.transform:
            yield (
                f"The {transform.stage} stay as they are, since the policy is expressed in them. "
                "To learn them from new data, start afresh."
            )

    def with_prior(self, experiment: Experiment, prior: Prior | None) -> "Continuation":
        """Readies the update rule for the data, if that is new, or refuses it."""
        agent_spec, before = experiment.agent_spec, self.run.read_config()["origin"]
        is_same = (prior and prior.fingerprint()) == before["prior_fingerprint"]
        if is_same and self.checkpoint.env_steps:
            return self
        if units := agent_spec.follows_prior:
            raise InputError(
                f"{self.run.path} cannot go on with other prior data, which would shift {units} "
                f"under its trained networks. {_AFRESH}"
            )
        if not isinstance(rule := agent_spec.rule, CatchesUp):
            return self
        states = self.checkpoint.states
        states = states | {rule.name: rule.with_new_data(states[rule.name])}
        return self._replace(checkpoint=dataclasses.replace(self.checkpoint, states=states))


def find_continuation(experiment: Experiment) -> Continuation | None:
    """Returns what a run without a checkpoint goes on from. Refuses a run that does not fit."""
    if experiment.checkpoint or not (run := experiment.config.run.continue_from):
        return None
    with naming_setting("continue_from"):
        config, saved = open_run(run, with_experience=True)
        change = changed_spaces(
            stored_task(run, config.task), experiment.task, observation_bounds=False
        )
    if change:
        raise InputError(
            f"{run} has other observations or actions than {experiment.config.task.env}: {change}."
        )
    # Not an `Experiment`'s spec, whose labels need rewards that the task may not state.
    old, new = (
        find_method(config.run.method).build(config.agent, experiment.task),
        experiment.agent_spec,
    )
    for obstacle in _obstacles(config, old, saved, experiment):
        raise InputError(f"{run} cannot go on with these settings: {obstacle}. {_AFRESH}")

    names = [model.name for model in _models(new)]
    steps = {name: saved.trained_steps[name] for name in names}
    if new.schedule.takes_env_steps and not old.schedule.takes_env_steps:  # It counted updates.
        saved, steps = dataclasses.replace(saved, env_steps=0), dict.fromkeys(names, 0)
    if (limit := experiment.config.run.max_steps) <= saved.env_steps:
        raise InputError(
            f"max_steps={limit} leaves no step, since it includes the {saved.env_steps:,} of "
            f"{run}. Raise it."
        )
    # Other stages, such as a guide that is cloned from the data, are trained again.
    kept = [s.model.name for s in new.stages if s.initialises or new.transform]
    first = dataclasses.replace(
        saved,
        trained_steps=steps,
        states={name: saved.states[name] for name in names},
        stage_weights={name: saved.stage_weights[name] for name in kept},
        # So the run's curve starts with this policy, which stays its best until one is better.
        evaluation={"step": np.int64(steps[new.rule.name]), "policy": saved.policy},
    )
    return Continuation(RunFolder(run), first)


def _models(agent_spec: AgentSpec) -> tuple[Model, ...]:
    return agent_spec.rule, *agent_spec.auxiliary_models, *agent_spec.labelers


def _obstacles(
    config: Config, old: AgentSpec, saved: Checkpoint, experiment: Experiment
) -> Iterator[str]:
    """Yields each way in which the saved state would not fit, or would mean something else."""
    new, before, now = experiment.agent_spec, config.flat(), experiment.config.flat()

    def changed(keys: Any) -> str:
        differing = (key for key in keys if before.get(key) != now.get(key))
        return ", ".join(f"{key} from {before.get(key)} to {now.get(key)}" for key in differing)

    has_steps = old.schedule.takes_env_steps
    if type(old.rule) is not type(new.rule) or has_steps > new.schedule.takes_env_steps:
        yield f"method={now['method']} trains other networks than method={before['method']}"
    groups = [config.agent, config.run, *([config.task] if has_steps else [])]
    if change := changed(keys_where(lambda key: key.trained_in, groups)):
        yield f"its networks would mean something else after a change of {change}"
    if experiment.has_relabeler and (change := changed(_OF_THE_WINDOW)):
        yield f"its window of relabeled data does not fit a change of {change}"
    after = f"after a change of {changed(['method', *vars(experiment.config.agent)]) or 'labels'}"
    if old.online.layout != new.online.layout or (
        old.schedule.collects_rollouts and old.schedule != new.schedule
    ):
        yield f"its experience does not fit {after}"
    if stage_digests(new) - stage_digests(old):
        yield f"its pre-training does not fit {after}"
    for model in _models(new):
        state = jax.eval_shape(lambda model=model: model.init(jax.random.key(0)))
        if model.name not in saved.states or _shapes(state) != _shapes(saved.states[model.name]):
            yield f"it has no {model.name} that fits {after}"


def _shapes(tree: Any) -> dict[tuple[str, ...], tuple[int, ...]]:
    return {tuple(map(str, path)): leaf.shape for path, leaf in trees.flatten_with_path(tree)}
