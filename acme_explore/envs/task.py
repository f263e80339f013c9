"""A task: an environment's settings, and what is known about it before it runs."""

import atexit
import contextlib
import dataclasses
import numbers
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from acme_explore.config.settings import DEFAULT_TIME_LIMIT, TaskSettings
from acme_explore.envs import driver
from acme_explore.envs.autoreset import turn_off_autoreset
from acme_explore.envs.goal_criterion import GoalCriterion, probe
from acme_explore.envs.image_encoders import image_features
from acme_explore.envs.maze import Maze
from acme_explore.envs.spaces import Declared, declared_by, read_spec
from acme_explore.envs.task_info import TaskInfo, task_info_of
from acme_explore.envs.wrappers import as_single, enforced_limit, longer_than_default
from acme_explore.errors import InputError
from acme_explore.exported_policy import Base, ExportedPolicy
from acme_explore.networks.image_features import ImageFeatures, Reduction
from acme_explore.networks.numpy_mlp import Weights
from acme_explore.specs.task_spec import TaskSpec
from acme_explore.utils.deadlines import close_or_warn
from acme_explore.utils.seeds import own_global_generators

if TYPE_CHECKING:
    from acme_explore.envs.environment import Environment

Check = Callable[["Environment"], None]
UNTESTED_GOALS = GoalCriterion(problem="control_hz forbids the resets that would test its goals")


class KnownLabels(NamedTuple):
    """Says that the user knows the rewards of some prior transitions.

    Attributes:
      failure_reward: Returns a failure's reward, or None if the labels are not just successes and
        failures. It raises if the task states none, so only a builder that needs it calls it.
    """

    failure_reward: Callable[[], float | None]


@dataclasses.dataclass(frozen=True)
class Task:
    """An environment's settings and properties, as plain data that needs no simulator.

    The settings determine the fields after `maze`, so comparisons leave those out.

    Attributes:
      episode_steps: The most steps that the agent takes in an episode.
      states_time_limit: Whether the environment or the settings give a time limit. Otherwise the
        default applies.
      enforced_limit: The simulator step at which a wrapper within the environment truncates.
      declared: What the environment says of itself, to compare prior data with.
      gives_rewards: False if a trial step's reward was None.
      only_environment: Under `control_hz`, the one environment, in the process that has it open.
      known_labels: Set in the task that a method's builder gets, if some prior data is labeled.
      reduction: With cameras, the one that was fitted on prior data, if any was.
    """

    settings: TaskSettings
    spec: TaskSpec
    maze: Maze | None = None
    task_info: TaskInfo = dataclasses.field(default=TaskInfo(), compare=False)
    goal_criterion: GoalCriterion = dataclasses.field(default=GoalCriterion(), compare=False)
    episode_steps: int = dataclasses.field(default=DEFAULT_TIME_LIMIT, compare=False)
    states_time_limit: bool = dataclasses.field(default=True, compare=False)
    enforced_limit: int | None = dataclasses.field(default=None, compare=False)
    declared: Declared = dataclasses.field(default_factory=Declared, compare=False)
    gives_rewards: bool = dataclasses.field(default=True, compare=False)
    only_environment: "Environment | None" = dataclasses.field(default=None, compare=False)
    known_labels: KnownLabels | None = dataclasses.field(default=None, compare=False)
    reduction: Reduction | None = dataclasses.field(default=None, compare=False)

    @property
    def min_reward(self) -> float | None:
        """The lowest raw reward of one of the agent's steps, if the task states one."""
        lowest = self.task_info.min_reward
        return lowest and lowest * self.settings.action_repeat

    def make_environment(self, seed: int | None = None) -> "Environment":
        """`seed` is for a constructor that draws from the global generators."""
        features = self.image_features() if self.spec.cameras else None
        environment = self.only_environment.borrowed() if self.only_environment else self._new(seed)
        environment.image_features = features
        return environment

    def policy(self, weights: Weights, base: Base | None = None) -> ExportedPolicy:
        """Returns the function from the environment's own observations to its actions."""
        features = self.image_features() if self.spec.cameras else None
        hz = self.settings.control_hz
        about = {
            "rate_hz": hz and hz / self.settings.action_repeat,
            "action_names": self.declared.action_names or None,
            "observation_names": self.declared.observation_names or None,
        }
        return ExportedPolicy(weights, self.spec, features, base=base, about=about)

    def image_features(self) -> ImageFeatures:
        return image_features(self.settings, self.spec, self.reduction)

    def _new(self, seed: int | None) -> "Environment":
        with contextlib.ExitStack() as cleanup:
            with contextlib.nullcontext() if seed is None else own_global_generators(seed):
                environment = cleanup.enter_context(_make_environment(self.settings))
            if environment.spec != self.spec:
                raise InputError(
                    f"'{self.settings.env}' has other observations or actions than when it was "
                    "first made. Its spaces must be the same each time."
                )
            cleanup.pop_all()
        return environment


def load_task(settings: TaskSettings, check: Check | None = None) -> Task:
    """Makes the environment once, to read its spaces. `check` may try it out meanwhile."""
    with contextlib.ExitStack() as cleanup:
        return dataclasses.replace(open_task(settings, cleanup, check), only_environment=None)


def read_task(settings: TaskSettings) -> Task:
    """Returns the task without a reset or a step, since the environment may be a robot."""
    # Closing a second copy would park a robot that another command is driving.
    with (
        driver.locked(driver.lock_name(settings), shared=True),
        _make_environment(settings) as environment,
    ):
        return _task_of(environment, settings, UNTESTED_GOALS)


@own_global_generators()
def open_task(
    settings: TaskSettings, cleanup: contextlib.ExitStack, check: Check | None = None
) -> Task:
    """Does what `load_task` does, except under `control_hz`.

    A robot must not be tried out, or be connected to twice. Its environment is neither reset nor
    stepped here or by `check`, and stays open until `cleanup` closes it.
    """
    if settings.control_hz:
        environment = _open_robot(settings, cleanup)
        if check:
            check(environment)
        task = _task_of(environment, settings, UNTESTED_GOALS)
        return dataclasses.replace(task, only_environment=environment)
    # Seeded, so that a constructor's own draws cannot change the trial's verdict.
    with own_global_generators(0), _make_environment(settings) as environment:
        goal_criterion = probe(environment.raw)
        if check:
            check(environment)
        if settings.first_visit_done:
            _check_reports_success(environment, settings.env)
        return _task_of(environment, settings, goal_criterion)


def _open_robot(settings: TaskSettings, cleanup: contextlib.ExitStack) -> "Environment":
    cleanup.enter_context(driver.locked(name := driver.lock_name(settings)))
    cleanup.enter_context(driver.unwinding_on_signals())
    environment = _make_environment(settings)
    if (inner := driver.lock_name(settings, environment.raw)) != name:
        # If this is refused, the robot is another command's, and so is not closed.
        cleanup.enter_context(driver.locked(inner))
    cleanup.enter_context(environment)
    # Python ends a daemon thread without unwinding it.
    atexit.register(environment.park)
    cleanup.callback(atexit.unregister, environment.park)
    clock = environment.clock
    assert clock
    cleanup.enter_context(driver.handling(["SIGCONT"], lambda _: clock.note_suspension()))
    return environment


def _task_of(environment: "Environment", settings: TaskSettings, goals: GoalCriterion) -> Task:
    task_info = environment.task_info
    return Task(
        settings,
        environment.spec,
        maze=task_info.goal.maze if task_info.goal else None,
        task_info=task_info,
        goal_criterion=goals,
        episode_steps=environment.episode_steps,
        states_time_limit=environment.states_time_limit,
        enforced_limit=enforced_limit(environment.raw),
        declared=declared_by(environment.raw, environment.spec, settings.env),
        gives_rewards=environment.gives_rewards,
    )


def _check_reports_success(environment: "Environment", name: str) -> None:
    environment.reset()
    environment.step(np.zeros(environment.spec.action_size))
    if environment.success is None:
        raise InputError(
            f"first_visit_done needs `success` in the info of '{name}'. Add it, or "
            "set first_visit_done=false."
        )


def make_raw_env(settings: TaskSettings) -> tuple[Any, int | None]:
    """Returns the task's Gym or Gymnasium environment, and its own time limit."""
    # Imported late, so that an agent can be built where no simulator is installed.
    from acme_explore.envs import registry
    from acme_explore.envs.tasks import catalog, point_maze

    if settings.env in catalog.TASKS:
        return catalog.make_task(settings)
    if settings.env in catalog.CHAINS and settings.goal is None:
        return catalog.make_chain(settings), None
    if settings.goal is None:
        others = *catalog.TASKS, *catalog.CHAINS
        return registry.make_env(settings.env, settings.env_kwargs, others)
    env, time_limit, maze = point_maze.open_point_maze(settings.env, settings.env_kwargs)
    return point_maze.HiddenGoal(env, maze, start=settings.start, goal=settings.goal), time_limit


def _make_environment(settings: TaskSettings) -> "Environment":
    if not settings.env:
        raise InputError("No environment is set. Add one, such as env=Pendulum-v1.")
    env, time_limit = make_raw_env(settings)
    try:
        return _adapted(env, time_limit, settings)
    except BaseException:
        if hasattr(env, "close"):  # It may be refused for being no environment at all.
            close_or_warn("the environment", env.close)
        raise


def _adapted(env: Any, time_limit: int | None, settings: TaskSettings) -> "Environment":
    from acme_explore.envs.chained import with_subtask_settings
    from acme_explore.envs.environment import Environment
    from acme_explore.envs.goal_wrappers import with_goal_settings
    from acme_explore.envs.tasks.grid_world import with_grid_settings

    if not (
        time_limit is None or (isinstance(time_limit, numbers.Real) and 1 <= time_limit < np.inf)
    ):
        raise InputError(
            f"The max_episode_steps of '{settings.env}' is {time_limit!r}, and must be a number of "
            "steps. Mend it in env_kwargs."
        )
    env = as_single(env, settings.env)
    turn_off_autoreset(env)
    for wrap in with_subtask_settings, with_grid_settings, with_goal_settings:
        env = wrap(env, settings)
    if chain := task_info_of(env).chain:
        time_limit = chain.steps
    spec = read_spec(env, settings)
    limits = settings.max_episode_steps or time_limit, enforced_limit(env)
    time_limit = min(filter(None, limits), default=None) or longer_than_default(env)
    return Environment(env, spec, time_limit, settings)
