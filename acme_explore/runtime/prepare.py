"""Checks everything that a run depends on, before any node starts or any file is written."""

import contextlib
import dataclasses
import os
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from acme_explore.agents.auto.choices import PriorSummary
from acme_explore.config import sources, unused
from acme_explore.config.cluster import Cluster
from acme_explore.config.settings import Choice, Config
from acme_explore.data.limits import check_memory
from acme_explore.data.loading import load_valid_prior
from acme_explore.data.prior import Prior
from acme_explore.data.source import OnProgress, no_progress
from acme_explore.data.summary import measured
from acme_explore.data.validate.verdict import Trial
from acme_explore.envs.checks import check_new_run
from acme_explore.envs.task import Task, load_task, open_task
from acme_explore.errors import InputError
from acme_explore.networks.image_features import Reduction
from acme_explore.runtime import configure
from acme_explore.runtime.memory import check_update_memory
from acme_explore.runtime.same_prior import check_same_prior, prior_origin
from acme_explore.runtime.storage.restore import (
    ResumePoint,
    describe_lost_steps,
    find_resume_point,
)
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.storage.stored_base import check_base
from acme_explore.runtime.storage.stored_task import as_stored
from acme_explore.utils.deadlines import Hung, call_within

if TYPE_CHECKING:
    from acme_explore.envs.environment import Environment
    from acme_explore.runtime.continuing import Continuation
    from acme_explore.runtime.experiment import Experiment
    from acme_explore.runtime.robot_recordings import Recordings

_MIN_PRIOR_CAPACITY = 256
T = TypeVar("T")


class RobotConnection(Protocol):
    """The learner's end of the connection to a robot on another host."""

    port: int

    def wait_for_task(self, config: Config) -> Task:
        """Returns the task as the robot's host describes it."""

    def connect(self, relay: Callable[[Any], Any], reduction: Reduction | None) -> None:
        """Has `relay` answer the robot's requests from here on, and offers it `reduction`."""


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
    robot: RobotConnection | None = None
    key: str = dataclasses.field(default="", repr=False)


@dataclasses.dataclass(frozen=True)
class Prepared:
    """A run that has passed every check and can be launched.

    `origin` goes into config.yaml. `notes` and `warnings` are for the user. `recorded` is the data
    for a robot's warm-up, which it has even if the method reads no `prior`. A `continuation`
    must be copied into the folder, where it becomes the experiment's checkpoint.
    """

    experiment: "Experiment"
    prior: Prior | None
    origin: dict[str, Any]
    start: ResumePoint
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    recorded: "Recordings | None" = None
    continuation: "Continuation | None" = None


def prepare(
    request: Request, on_progress: OnProgress, cleanup: contextlib.ExitStack | None = None
) -> Prepared:
    """Checks a request and loads its task and data. The quickest checks come first.

    Under `control_hz`, the task's one environment stays open until `cleanup` closes it.
    """
    stored = request.folder.read_config() if request.resume else None
    given = _read_settings(request, stored)
    task = _task(request, given, on_progress, cleanup)
    if stored:
        task = as_stored(request.folder.path, task)

    # These load JAX, so they come after the checks that need none.
    from acme_explore.runtime.cameras import with_reduction
    from acme_explore.runtime.continuing import find_continuation
    from acme_explore.runtime.joint_targets import with_relative_actions
    from acme_explore.runtime.robot_limits import with_limits
    from acme_explore.runtime.robot_recordings import find_recordings
    from acme_explore.runtime.warm_start import log_positions

    if task.spec.cameras and not stored:
        task = with_reduction(task, configure.settle(given.config, request.launch), on_progress)
    config = settled(given.config, request.launch, task, on_progress, given.robots_keys)
    if request.robot:
        _check_robots_choice(given.as_new, config, task)
    experiment = _checked_experiment(request, config, task, given.earlier)
    given.warnings(experiment, request)  # It refuses a typed setting before the data is read.
    experiment, start = _at_resume_point(experiment, request.folder)
    continuation = find_continuation(experiment)

    positions = log_positions(experiment, given.earlier)
    prior = load_checked_prior(experiment, on_progress, positions)
    recorded = find_recordings(experiment, prior, on_progress)
    experiment, notes = with_limits(experiment, recorded, given.robots_keys)
    first = continuation.checkpoint if continuation else None
    experiment, targets = with_relative_actions(experiment, prior or recorded, first)
    notes += targets

    warnings = given.warnings(experiment, request)
    warnings += describe_lost_steps(request.folder, start) if stored else []
    warnings += [warning for data in (prior, recorded) if data for warning in data.warnings]
    if stored and experiment.checkpoint:
        warnings += check_same_prior(prior, config, stored, request.folder)
    origin = _origin(request, given, prior, positions) | {"episode_steps": task.episode_steps}
    if task.spec.cameras:
        encoder = task.image_features().encoder
        origin["image_encoder"] = {"name": encoder.name, "weights": encoder.weights}
    if continuation:  # Last, since the checks above are more lenient with a checkpoint.
        continuation = continuation.with_prior(experiment, prior)
        start = continuation.start(experiment)
        experiment = dataclasses.replace(experiment, checkpoint=start.checkpoint)
    origin["first_step"] = start.step if continuation else given.earlier.get("first_step", 0)
    return Prepared(
        experiment, prior, origin, start, tuple(warnings), tuple(notes), recorded, continuation
    )


def settled(
    config: Config,
    launch: str,
    task: Task,
    on_progress: OnProgress = no_progress,
    users_keys: Collection[str] = (),
) -> Config:
    """Returns what `configure.settle` does. If `auto` needs the prior data, it is read."""

    def measure(likely: Config, summary: PriorSummary) -> PriorSummary:
        from acme_explore.runtime.experiment import Experiment

        if not (prior := _load_prior(Experiment(likely, task, Path()), on_progress)):
            return summary
        is_sparse = Trial(task, config.run.node_timeout).has_sparse_rewards()
        return measured(summary, prior)._replace(has_sparse_rewards=is_sparse)

    return configure.settle(config, launch, task, measure, users_keys)


@dataclasses.dataclass(frozen=True)
class _Given:
    """A request's settings, and where they came from.

    Attributes:
      config: What was asked for, before the launch type changes it.
      as_new: The same for a robot's own host, which knows of no stored run.
      own: The source's values if the user wrote them, as opposed to a preset's or `fit`'s.
      overrides: Those of this command, and of a resumed run's earlier ones.
      earlier: The `origin` of a resumed run.
      module_folder: Where later commands look for the user's modules.
    """

    config: Config
    as_new: Config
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
        final = experiment.config
        return unused.run_warnings(
            configure.following(self.config, final.run.method, final.choice),
            self.own,
            request.overrides,
            self.earlier["overrides"],
            task=experiment.task,
            agent_spec=experiment.agent_spec,
            labeler_nodes=experiment.labeler_nodes or experiment.has_observer_node,
            launch=request.launch,
        )


def _read_settings(request: Request, stored: dict[str, Any] | None) -> _Given:
    values = request.values or sources.read_source(request.source, request.overrides)
    if stored:
        earlier = stored["origin"]
        config = configure.resolve_resumed(stored, request.source, values, request.overrides)
    else:
        earlier = {"overrides": {}}
        config = configure.continuing(configure.resolve(values, request.overrides))
        request.folder.check_unused()
    is_preset, path = request.source in sources.presets(), os.path.expanduser(request.source)
    is_file = not is_preset and os.path.isfile(path)
    is_from_another_host = request.cluster and not is_preset
    return _Given(
        config,
        as_new=configure.resolve(values, request.overrides) if request.robot else config,
        own=values if is_file or is_from_another_host else {},
        overrides={**earlier["overrides"], **request.overrides},
        earlier=earlier,
        module_folder=sources.module_folder(path, values) if is_file else earlier.get("folder"),
    )


def _checked_experiment(
    request: Request, config: Config, task: Task, earlier: Mapping[str, Any]
) -> "Experiment":
    from acme_explore.runtime.experiment import Experiment, Placement

    placement = Placement.on(request.cluster) if request.cluster else Placement()
    experiment = Experiment(config, task, request.folder.path, placement=placement)
    _check_rewards(experiment)
    if not request.resume:
        _check_operator(experiment)
        _check_time_limit(experiment)
    _check_same_time_limit(experiment, earlier.get("episode_steps"))
    return experiment


def _at_resume_point(
    experiment: "Experiment", folder: RunFolder
) -> tuple["Experiment", ResumePoint]:
    """Adds the checkpoint, if there is one, and makes the checks that depend on it."""
    from acme_explore.runtime.warm_start import check_warm_start

    start = find_resume_point(experiment, folder)
    experiment = dataclasses.replace(experiment, checkpoint=start.checkpoint)
    check_memory(replay_bytes(experiment), "Replay", "Lower replay_capacity or prior_window.")
    check_update_memory(experiment, replay_bytes(experiment))
    if not (experiment.checkpoint or experiment.config.run.continue_from):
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
    request: Request, given: _Given, on_progress: OnProgress, cleanup: contextlib.ExitStack | None
) -> Task:
    # The robot's host compares its settings with these before `auto` chooses.
    asked = given.as_new if given.as_new.is_unchosen else given.config
    config = configure.settle(asked, request.launch)
    if request.robot:
        on_progress(f"waiting for the robot on port {request.robot.port}", 0, None)
        return request.robot.wait_for_task(config)

    def check(environment: "Environment") -> None:
        if not request.resume:
            check_new_run(environment, config.task, config.run.stall_timeout)
        check_base(config, request.folder.path, request.launch, environment)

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


def _check_same_time_limit(experiment: "Experiment", earlier: int | None) -> None:
    config, steps = experiment.config, experiment.task.episode_steps
    if experiment.agent_spec.needs_time_limit and earlier not in (None, steps):
        raise InputError(
            f"method={config.run.method} derives its settings from the length of an episode, which "
            f"in '{config.task.env}' was {earlier:,} steps and is now {steps:,}. Give the "
            "environment as it was, or start a new run with another --out."
        )


def _check_operator(experiment: "Experiment") -> None:
    config = experiment.config
    if config.task.control_hz and config.task.has_operator and experiment.agent_spec.transform:
        raise InputError(
            f"method={config.run.method} learns from skills, and cannot use an operator's single "
            "actions. If nobody will take over, set has_operator=false. Otherwise use "
            "method=explore."
        )


def _check_robots_choice(as_new: Config, config: Config, task: Task) -> None:
    """Refuses a choice that the robot's host, which sees no data and no run, would not make."""
    robots = configure.settle(as_new, "single", task)
    if as_new.is_unchosen and (robots.run.method, robots.agent) != (
        config.run.method,
        config.agent,
    ):
        words = configure.choice_words(config.choice or Choice(config.run.method, {}, ""))
        raise InputError(
            "The robot's host sees neither the prior data nor the run, so auto would choose "
            f"otherwise there. Add {words} on both hosts."
        )


def replay_bytes(experiment: "Experiment") -> int:
    """Returns the size of the online buffers and the relabeled window, over all nodes."""
    online = experiment.buffer_layout("online").transition_bytes * experiment.buffer_size
    window = experiment.layout.transition_bytes * experiment.window_size
    return online * (1 + len(experiment.labeler_nodes)) + window * experiment.has_relabeler


def load_checked_prior(
    experiment: "Experiment", on_progress: OnProgress, positions: Sequence[int] = ()
) -> Prior | None:
    """Returns the data that the method reads, if any, and refuses data that it cannot use."""
    prior, transform = (
        _load_prior(experiment, on_progress, positions),
        experiment.agent_spec.transform,
    )
    if prior and transform and (refusal := transform.refusal(prior.longest_episode)):
        raise InputError(refusal)
    return prior


def _load_prior(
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
