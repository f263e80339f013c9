"""Decides at each start which findings stop a run, with those that the cache cannot keep."""

import contextlib
import functools
import itertools
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from acme_explore.config.settings import PriorSettings
from acme_explore.data.adapt.order import is_misplaced, listed
from acme_explore.data.adapt.thinning import rate_refusal, rates_differ
from acme_explore.data.source import OnProgress, Source
from acme_explore.data.validate.ranges import Comparison, States, Summary, states_in
from acme_explore.data.validate.validator import Findings, Use, Validator, refuse
from acme_explore.envs.checks import has_sparse_rewards, random_episodes
from acme_explore.envs.environment import Environment
from acme_explore.envs.task import Task
from acme_explore.utils.deadlines import Hung, call_within
from acme_explore.utils.seeds import own_global_generators

_RANDOM_OUTLIERS = 0.05
_SIMULATOR_SECONDS, _REPLAY_SECONDS = 600.0, 10.0
T = TypeVar("T")


class Trial:
    """Takes steps in an environment, to see what it observes. A robot takes none.

    Args:
      seconds: Given by a caller that is about to train in the environment anyway, as a time limit.
        Without it only a known simulator is stepped, since any other may be a robot.
    """

    def __init__(self, task: Task, seconds: float | None = None) -> None:
        self.task, self._seconds = task, seconds or _SIMULATOR_SECONDS
        is_allowed = seconds is not None or task.declared.is_simulator
        self.may_step = is_allowed and not task.settings.control_hz

    @functools.cached_property
    def random_steps(self) -> Summary | None:
        seen, episodes = States(), self._states(random_episodes)
        for states in episodes:
            seen.add(states)
        return seen.summary(_RANDOM_OUTLIERS) if episodes else None

    def keeps_bounds(self, comparison: Comparison, actions: np.ndarray) -> bool:
        """Returns False if the environment leaves its own bounds, at random or under `actions`."""
        seen = self.random_steps
        if seen and not comparison.keeps_bounds(np.array([seen.low, seen.high])):
            return False
        replayed = self._states(lambda environment: [_replayed(environment, actions)])
        return all(map(comparison.keeps_bounds, replayed))

    def has_sparse_rewards(self) -> bool:
        """An environment that cannot be tried is taken to have them."""
        return self._result(has_sparse_rewards, True)

    def _states(self, play: Callable[[Environment], list[np.ndarray]]) -> list[np.ndarray]:
        episodes: list[np.ndarray] = self._result(play, [])
        return [states_in(each, self.task.spec) for each in episodes if len(each)]

    def _result(self, play: Callable[[Environment], T], default: T) -> T:
        def played() -> T:
            with self.task.make_environment() as environment:
                return play(environment)

        if self.may_step:
            with contextlib.suppress(Hung):  # A run reports it, with the node that it stops.
                return call_within(self._seconds, played)
        return default


@own_global_generators()
def _replayed(environment: Environment, actions: np.ndarray) -> np.ndarray:
    """Returns the observations of one episode under the agent's [T, size] `actions`."""
    observations, deadline = [], time.monotonic() + _REPLAY_SECONDS
    environment.needs_rewards = False
    with contextlib.suppress(Exception):  # A run reports the environment's own errors.
        environment.seed_next_reset(0)
        observations.append(environment.reset().observation)
        for action in actions:
            observations.append((timestep := environment.step(action)).observation)
            if timestep.last() or time.monotonic() > deadline:
                break
    return np.array(observations)


class Verdict(NamedTuple):
    refusals: list[str]
    warnings: list[str]


def judge(findings: Findings | None, trial: Trial, unread: Sequence[str] = ()) -> Verdict:
    """Adds to one source's findings those that depend on the environment's rate and steps."""
    if findings is None:
        return Verdict([], [])
    refusals, warnings = list(findings.refusals), list(findings.warnings)
    settings = trial.task.settings
    refusals += filter(None, [rate_refusal(findings.rate_hz, settings)])

    comparison = Comparison(findings.states, trial.task, unread)
    outliers = comparison.beyond_bounds(with_outliers=True)
    if outliers and trial.keeps_bounds(comparison, findings.straying):
        if not (beyond := comparison.beyond_bounds()):
            warnings.append(outliers)
        else:
            beyond += " If the data is right, widen the environment's observation_space."
            if not (trial.may_step or settings.control_hz):
                beyond += " `train` does without that if the environment's own steps leave it too."
            return Verdict([*refusals, beyond], warnings)
    if trial.random_steps:
        warnings += comparison.warnings(trial.random_steps)
    return Verdict(refusals, warnings)


def judge_mixture(sources: Mapping[str, Findings]) -> Verdict:
    """Compares what the sources, by name, state of themselves."""
    verdict = Verdict([], [])
    for (name, one), (other_name, other) in itertools.combinations(sources.items(), 2):
        if one.rate_hz and other.rate_hz and rates_differ(one.rate_hz, other.rate_hz):
            verdict.refusals.append(
                f"{name} has {one.rate_hz:.4g} steps a second and {other_name} has "
                f"{other.rate_hz:.4g}, so their actions last for different times. Use data of one "
                "rate."
            )
        for field in sorted(one.names.keys() & other.names.keys()):
            pairs = zip(one.names[field], other.names[field], strict=False)
            if not (differing := [pair for pair in pairs if all(pair) and pair[0] != pair[1]]):
                continue
            own, others = map(listed, zip(*differing, strict=True))
            found = f"Where the `{field}` of {name} has {own}, that of {other_name} has {others}."
            if is_misplaced(one.names[field], other.names[field]):
                verdict.refusals.append(
                    f"{found} Give the environment the attribute {field}_names, with the names in "
                    "its own order, and both are reordered."
                )
            else:
                verdict.warnings.append(f"{found} They are matched by position.")
    return verdict


def check_source(
    source: Source,
    settings: PriorSettings,
    task: Task | None,
    on_progress: OnProgress,
    actions: bool = True,
) -> list[str]:
    """Returns the warnings for a source that is about to be copied, or raises its refusals."""
    refuse(source.name, source.damage)
    if task is None:
        return list(source.warnings)
    use = Use(actions=actions and settings.prior_actions)
    findings = Validator(source, settings, task, use, stops_early=True).run(on_progress)
    refusals, warnings = judge(findings, Trial(task))
    refuse(source.name, refusals)
    return warnings
