"""Checks everything that a run depends on, before any node starts or any file is written."""

import contextlib
import dataclasses
import functools
import math
import os
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from acme_explore.config import sources
from acme_explore.config.cluster import Cluster
from acme_explore.config.settings import Config
from acme_explore.data.limits import check_memory
from acme_explore.data.loading import load_valid_prior
from acme_explore.data.locating import absolute_source
from acme_explore.data.prior import Prior
from acme_explore.data.source import OnProgress
from acme_explore.envs.checks import check_new_run
from acme_explore.envs.task import Task, load_task, open_task
from acme_explore.errors import InputError
from acme_explore.runtime import configure
from acme_explore.runtime.ignored_settings import setting_warnings
from acme_explore.runtime.memory import check_update_memory
from acme_explore.runtime.same_prior import check_same_prior, prior_origin
from acme_explore.runtime.storage.restore import (
    ResumePoint,
    describe_lost_steps,
    find_resume_point,
    with_saved_horizon,
)
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.storage.stored_task import check_spaces
from acme_explore.utils.deadlines import Hung, call_within

if TYPE_CHECKING:
    from acme_explore.runtime.experiment import Experiment
    from acme_explore.runtime.launchers.robot.remote import RemoteRobot

_MIN_PRIOR_CAPACITY = 256
T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Request:
    """What the user asked for.

    Attributes:
      values: The content of a `source` on another host.
      robot: The connection to the environment, if that is a robot on another host.
      key: The run's key, which the hosts of `cluster` must have.
    """

    source: str
    overrides: Mapping[str, Any]
    folder: RunFolder
    launch: str
    resume: bool
    cluster: Cluster | None = None
    values: Mapping[str, Any] | None = None
    robot: "RemoteRobot | None" = None
    key: str = dataclasses.field(default="", repr=False)


@dataclasses.dataclass(frozen=True)
class Prepared:
    """A run that has passed every check and can be launched.

    `origin` goes into config.yaml. `notes` and `warnings` are for the user. `recorded` is the data
    for a robot's warm-up, which it has even if the method reads no `prior`.
    """

    experiment: "Experiment"
    prior: Prior | None
    origin: dict[str, Any]
    start: ResumePoint
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    recorded: Prior | None = None


def prepare(
    request: Request, on_progress: OnProgress, cleanup: contextlib.ExitStack | None = None
) -> Prepared:
    """Checks a request and loads its task and data. The quickest checks come first.

    Under `control_hz`, the task's one environment stays open until `cleanup` closes it.
    """
    stored = request.folder.read_config() if request.resume else None
    given = _read_settings(request, stored)
    config = completed(given.config, request.launch)
    if "checkpoint_every" not in given.robots_keys:
        config = _with_robots_checkpoints(config)
    task = _task(request, config, on_progress, cleanup)
    if stored:
        check_spaces(request.folder.path, task)

    # These load JAX, so they come after the checks that need none.
    from acme_explore.runtime.prior_fit import fitted_to_prior
    from acme_explore.runtime.robot_limits import load_robots_prior, with_limits
    from acme_explore.runtime.warm_start import log_positions

    experiment = _checked_experiment(request, config, task)
    given.warnings(experiment, request)  # It refuses a typed setting before any data is read.
    experiment, start = _at_resume_point(experiment, request.folder)

    positions = log_positions(experiment, given.earlier)
    prior = load_checked_prior(experiment, on_progress, positions)
    has_other_hosts = bool(request.cluster or request.robot)
    experiment, for_data = fitted_to_prior(experiment, prior, has_other_hosts=has_other_hosts)
    recorded = prior or load_robots_prior(experiment, on_progress)
    experiment, notes = with_limits(experiment, recorded, given.robots_keys)

    warnings = given.warnings(experiment, request)
    warnings += describe_lost_steps(request.folder, start) if stored else []
    warnings += [*for_data, *(recorded.warnings if recorded else ())]
    if stored and experiment.checkpoint:
        warnings += check_same_prior(prior, config, stored, request.folder)
    origin = _origin(request, given, prior, positions)
    return Prepared(experiment, prior, origin, start, tuple(warnings), tuple(notes), recorded)


@dataclasses.dataclass(frozen=True)
class _Given:
    """A request's settings, and where they came from.

    Attributes:
      config: What was asked for, before the launch type changes it.
      values: The content of the source.
      own: Those `values` that the user wrote, as opposed to a preset's or `fit`'s defaults.
      overrides: Those of this command, and of a resumed run's earlier ones.
      earlier: The `origin` of a resumed run.
      module_folder: Where later commands look for the user's modules.
    """

    config: Config
    values: Mapping[str, Any]
    own: Mapping[str, Any]
    overrides: dict[str, Any]
    earlier: Mapping[str, Any]
    module_folder: str | None

    @property
    def robots_keys(self) -> set[str]:
        """The keys that the user set for a robot. A simulator's stored run lists every key."""
        is_simulators = "origin" in self.own and not self.own.get("control_hz")
        return {*self.overrides, *(() if is_simulators else self.own)}

    def warnings(self, experiment: "Experiment", request: Request) -> list[str]:
        typed = request.overrides, request.launch, self.earlier["overrides"]
        return setting_warnings(experiment, self.config, self.own, *typed)


def _read_settings(request: Request, stored: dict[str, Any] | None) -> _Given:
    values = request.values or sources.read_source(request.source, request.overrides)
    if stored:
        earlier = stored["origin"]
        config = configure.resolve_resumed(stored, request.source, values, request.overrides)
    else:
        earlier = {"overrides": {}}
        config = configure.resolve(values, request.overrides)
        request.folder.check_unused()
    is_preset, path = request.source in sources.presets(), os.path.expanduser(request.source)
    is_file = not is_preset and os.path.isfile(path)
    is_from_another_host = request.cluster and not is_preset
    return _Given(
        config,
        values,
        own=values if is_file or is_from_another_host else {},
        overrides={**earlier["overrides"], **request.overrides},
        earlier=earlier,
        module_folder=sources.module_folder(path, values) if is_file else earlier.get("folder"),
    )


def _checked_experiment(request: Request, config: Config, task: Task) -> "Experiment":
    from acme_explore.runtime.experiment import Experiment, Placement

    placement = Placement.on(request.cluster) if request.cluster else Placement()
    experiment = Experiment(config, task, request.folder.path, placement=placement)
    _check_rewards(experiment)
    if not request.resume:
        _check_operator(experiment)
        _check_time_limit(experiment)
    return experiment


def _at_resume_point(
    experiment: "Experiment", folder: RunFolder
) -> tuple["Experiment", ResumePoint]:
    """Adds the checkpoint, if there is one, and makes the checks that depend on it."""
    from acme_explore.runtime.warm_start import check_warm_start

    start = find_resume_point(experiment, folder)
    experiment = with_saved_horizon(dataclasses.replace(experiment, checkpoint=start.checkpoint))
    check_memory(replay_bytes(experiment), "Replay", "Lower replay_capacity or prior_window.")
    check_update_memory(experiment, replay_bytes(experiment))
    if not experiment.checkpoint:
        check_warm_start(experiment)
    return experiment, start


def _origin(
    request: Request, given: _Given, prior: Prior | None, positions: Sequence[int]
) -> dict[str, Any]:
    origin = {
        "source": request.source,
        "overrides": given.overrides,
        "launch": request.launch,
        **prior_origin(prior),
        "log_positions": positions,
    }
    if given.config.task.control_hz:  # The robot keeps its unsaved steps under this name.
        origin["id"] = given.earlier.get("id") or uuid.uuid4().hex
    if given.module_folder:
        origin["folder"] = given.module_folder
    return origin


def _task(
    request: Request, config: Config, on_progress: OnProgress, cleanup: contextlib.ExitStack | None
) -> Task:
    if request.robot:
        on_progress(f"waiting for the robot on port {request.robot.port}", 0, None)
        return request.robot.wait_for_task(config)
    trial = functools.partial(check_new_run, settings=config.task, seconds=config.run.stall_timeout)
    check = None if request.resume else trial
    if cleanup:
        return _in_time(config, lambda: open_task(config.task, cleanup, check))
    return _in_time(config, lambda: load_task(config.task, check))


def _in_time(config: Config, work: Callable[[], T]) -> T:
    """Returns `work()`, which makes an environment."""
    try:
        return call_within(config.run.node_timeout, work)
    except Hung as hung:
        raise InputError(
            f"Making '{config.task.env}' took more than {config.run.node_timeout:.0f} s. If it "
            f"is only slow, raise node_timeout. It was here:\n{hung}"
        ) from None


def _check_rewards(experiment: "Experiment") -> None:
    if experiment.agent_spec.schedule.takes_env_steps and not experiment.task.gives_rewards:
        raise InputError(
            f"The reward of '{experiment.config.task.env}' is None. Return a number, such as 0, "
            "or use method=bc, which takes no training step in the environment."
        )


def _check_time_limit(experiment: "Experiment") -> None:
    config = experiment.config
    if experiment.agent_spec.needs_time_limit and not experiment.task.states_time_limit:
        raise InputError(
            f"method={config.run.method} derives its settings from the length of an episode, and "
            f"'{config.task.env}' states none. Set max_episode_steps."
        )


def _check_operator(experiment: "Experiment") -> None:
    config = experiment.config
    if config.task.control_hz and config.task.has_operator and experiment.agent_spec.transform:
        raise InputError(
            f"method={config.run.method} learns from skills, and cannot use an operator's single "
            "actions. If nobody will take over, set has_operator=false. Otherwise use "
            "method=explore."
        )


def _with_robots_checkpoints(config: Config) -> Config:
    """Returns the config with a checkpoint for each minute of a robot's steps, or more often."""
    if not config.task.control_hz:
        return config
    minute = math.ceil(60 * config.task.control_hz / config.task.action_repeat)
    run = dataclasses.replace(config.run, checkpoint_every=min(config.run.checkpoint_every, minute))
    return dataclasses.replace(config, run=run)


def replay_bytes(experiment: "Experiment") -> int:
    """Returns the size of the online buffers and the relabeled window, over all nodes."""
    online = experiment.buffer_layout("online").transition_bytes * experiment.buffer_size
    window = experiment.layout.transition_bytes * experiment.window_size
    return online * (1 + len(experiment.labeler_nodes)) + window * experiment.has_relabeler


def completed(config: Config, launch: str) -> Config:
    """Returns the config with the values that depend on the launch type and working directory."""
    single = launch == "single" or bool(config.task.control_hz)
    if config.task.control_hz and config.run.labelers == "nodes":
        raise InputError("Under control_hz, labelers run in the learner. Remove labelers=nodes.")
    in_learner = single or config.prior.has_labels
    run = dataclasses.replace(
        config.run,
        labelers=config.run.labelers or ("learner" if in_learner else "nodes"),
        actors=1 if single else config.run.actors,
        envs_per_actor=1 if single else config.run.envs_per_actor,
        from_run=tuple(str(RunFolder(run).path) for run in config.run.earlier_runs) or None,
    )
    names = tuple(map(absolute_source, config.prior.sources))
    prior = dataclasses.replace(config.prior, prior=names[0] if len(names) == 1 else names or None)
    classifier = config.task.reward_classifier
    task = dataclasses.replace(
        config.task,
        reward_classifier=classifier and os.path.abspath(os.path.expanduser(classifier)),
    )
    return dataclasses.replace(config, task=task, run=run, prior=prior)


def load_checked_prior(
    experiment: "Experiment", on_progress: OnProgress, positions: Sequence[int] = ()
) -> Prior | None:
    from acme_explore.runtime.warm_start import earlier_experience

    config, agent_spec = experiment.config, experiment.agent_spec
    recorded = earlier_experience(experiment, positions)
    if not agent_spec.reads_prior:
        return None
    if not (config.prior.prior or recorded):
        raise InputError(
            f"method={config.run.method} needs prior data. Add prior=PATH, or choose "
            "a method without, such as online or mega."
        )
    if experiment.prior_capacity < _MIN_PRIOR_CAPACITY:
        raise InputError(
            f"prior_memory_mb={config.run.prior_memory_mb} holds fewer than {_MIN_PRIOR_CAPACITY} "
            f"transitions of {experiment.layout.transition_bytes:,} bytes. Raise it."
        )
    if agent_spec.holds_prior_episodes and config.prior.prior_weights:
        raise InputError(
            f"method={config.run.method} holds whole prior episodes, with every transition "
            "equally likely. Set prior_weights=null."
        )
    prior_spec = agent_spec.prior_spec
    prior = load_valid_prior(
        config.prior,
        experiment.task,
        labeled=agent_spec.reads_prior_labels,
        unread=prior_spec.unread_entries,
        actions=prior_spec.reads_actions,
        recorded=recorded,
        resumed=bool(experiment.checkpoint),
        step_seconds=config.run.node_timeout,
        on_progress=on_progress,
    )
    held = min(prior.transitions, experiment.prior_capacity)
    if held < prior_spec.min_transitions:
        raise InputError(
            f"The learner would hold {held:,} transitions of prior data, and needs "
            f"{prior_spec.min_transitions:,}: one batch, or one episode of each subtask. "
            "Give it more."
        )
    return prior
