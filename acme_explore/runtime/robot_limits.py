"""Derives the limits on a robot's actions, from its prior data or from what the user states."""

import dataclasses
from collections.abc import Collection

import numpy as np

from acme_explore.envs.robot import stated_change
from acme_explore.envs.spaces import state_sizes
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.robot_recordings import Recordings, Sample, actions_of
from acme_explore.specs.action_limits import Limits, limits_without_data
from acme_explore.specs.task_spec import TaskSpec

_QUANTILE = 0.99  # So that a glitch or an unmarked reset sets no limit.
POSE_QUANTILE = 0.999  # Pressing on something takes a distant target, and only a few steps.
_POSE_SHARE = 0.25  # A target stays within this share of its range from the pose.
_MOST_OVERSHOOT = 5.0  # A move, as a multiple of its target's distance.
_COLLINEAR = 0.9  # A squared correlation.
_SLOW_SECONDS, _SLOW_STEPS = 2.0, 10  # Without data, crossing the action range takes both.


def with_limits(
    experiment: Experiment, recordings: Recordings | None, stated: Collection[str]
) -> tuple[Experiment, list[str]]:
    """Returns the experiment with a robot's limits, and the lines that announce them.

    `stated` holds the keys that the user has set. Raises `InputError` if the robot would explore
    at random without having been asked to, or if it could never change its action.
    """
    task = experiment.task
    if not task.settings.control_hz:
        return experiment, []
    is_asked_to_explore = "start_training" in stated or experiment.checkpoint
    if task.spec.choices:
        if recordings or is_asked_to_explore:
            return experiment, []
        raise InputError(
            "This robot would explore at random, and discrete actions have no limits. Give data "
            "with actions. If any choice is safe at any time, set start_training to the number of "
            "random steps."
        )
    if task.settings.max_action_change is not None:
        origin = "By max_action_change"
    elif recordings:
        origin = "As in the prior data"
    elif is_asked_to_explore:
        origin = "With no data and no max_action_change"
    else:
        raise InputError(
            "This robot would explore at random, and no prior data shows how far it may move in a "
            "step. Give data with actions, or set max_action_change in the action's own units."
        )
    limits = action_limits(recordings, task)
    is_frozen = task.episode_steps > 1 and not limits["change"].any()
    if is_frozen and task.settings.max_action_change is None and not experiment.checkpoint:
        raise InputError(
            "No action changes within an episode of the prior data, so it does not show how far "
            "this robot's may change in a step. Set max_action_change in the action's own units."
        )
    return dataclasses.replace(experiment, limits=limits), [_describe(limits, origin)]


def action_limits(recordings: Recordings | None, task: Task) -> Limits:
    """Returns the limits that the data keeps, with the user's own change in place of the data's.

    With neither, actions change slowly.
    """
    spec, settings = task.spec, task.settings
    stated = None if settings.max_action_change is None else stated_change(settings, spec)
    if not recordings:
        hz = (settings.control_hz or 1) / settings.action_repeat
        slow = np.subtract(spec.action_high, spec.action_low) / max(_SLOW_STEPS, _SLOW_SECONDS * hz)
        change = slow if stated is None else stated
        return _following(_declared_pose(task, change), limits_without_data(spec, change), spec)

    pairs = zip(*map(actions_of, recordings.shards), strict=True)
    actions, previous = (own_units(spec, np.concatenate(each)) for each in pairs)
    is_first, sample = np.isnan(previous[:, 0]), recordings.sample
    first, slack = actions[is_first], 0.0 if stated is None else stated
    readings = np.abs(sample.state).max(axis=1, initial=0.0)
    limits = {
        "largest": np.maximum(_usual_most(actions), slack),
        "change": _usual_most((actions - previous)[~is_first]) if stated is None else stated,
        "first_low": np.quantile(first, 1 - _QUANTILE, axis=0, method="lower") - slack,
        "first_high": np.quantile(first, _QUANTILE, axis=0, method="higher") + slack,
        "rest": np.median(first, axis=0),
        "largest_reading": np.array(np.quantile(readings, POSE_QUANTILE, method="higher")),
    }
    pose = recorded_pose(sample, own_units(spec, sample.action))
    # A gripper that seldom switches would pass for a target, and then could never switch.
    pose["pose_distance"] = np.maximum(
        pose["pose_distance"], np.where(spec.is_discrete, np.inf, slack)
    )
    return _following(pose, limits, spec)


def _following(pose: Limits, limits: Limits, spec: TaskSpec) -> Limits:
    """Adds the pose, if any value is a target. Its first action starts where the reset ended."""
    if not (is_target := np.isfinite(pose["pose_distance"])).any():
        return limits
    first_low = np.where(is_target, spec.action_low, limits["first_low"])
    first_high = np.where(is_target, spec.action_high, limits["first_high"])
    return limits | pose | {"first_low": first_low, "first_high": first_high}


def _pose(columns: np.ndarray, distance: np.ndarray) -> Limits:
    """Returns a pose that is observed in the action's own units."""
    units = {"pose_scale": np.ones(len(columns)), "pose_offset": np.zeros(len(columns))}
    return {"pose_columns": columns, "pose_distance": distance, **units}


def _declared_pose(task: Task, change: np.ndarray) -> Limits:
    """Takes a value of the action for a target if an observed value has its name.

    Without names, raises `InputError` if the bounds suggest one, since starting from 0 would then
    throw the robot across its range.
    """
    spec, declared = task.spec, task.declared
    seen: list[str | None] = []
    for key, size in state_sizes(spec).items():
        seen += declared.observation_names.get(key) or [None] * size
    bounds = set(zip(declared.low, declared.high, strict=True))
    for own in () if declared.action_names else zip(spec.action_low, spec.action_high, strict=True):
        # Values of every kind are normalised to within ±1, so such bounds say nothing.
        if max(map(abs, own)) > 1 and tuple(np.array(own, np.float32).tolist()) in bounds:
            raise InputError(
                f"An action of '{task.settings.env}' has the bounds of an observed value, "
                f"[{own[0]:g}, {own[1]:g}], and no prior data shows whether it is a target "
                "position, which must start at the pose and not at 0. Give data with actions, or "
                "give the environment the lists action_names and observation_names: the same name "
                "for a target and its pose, and other names for velocities."
            )
    names = declared.action_names or [""] * spec.action_size
    columns = np.array([seen.index(name) if name in seen else -1 for name in names])
    return _pose(columns.clip(0), np.where(columns < 0, np.inf, change))


def recorded_pose(sample: Sample, actions: np.ndarray) -> Limits:
    """Finds the column of the state that each action value stays near, in any units.

    The distance is infinite where there is none.
    """
    if not sample.state.shape[1]:
        return _pose(np.zeros(actions.shape[1], np.int64), np.full(actions.shape[1], np.inf))
    state, reached = sample.state.astype(np.float64), sample.next_state.astype(np.float64)
    extent = np.ptp(np.quantile(actions, [1 - _QUANTILE, _QUANTILE], axis=0), axis=0)

    def distance_from(pose: np.ndarray) -> np.ndarray:
        distance = np.quantile(np.abs(actions - pose), POSE_QUANTILE, axis=0, method="higher")
        # A log of the pose itself as the action says nothing of how far a target may lead it.
        is_target = (distance < _POSE_SHARE * extent) & (distance > 1e-4 * extent)
        return np.where(is_target, distance, np.inf)

    columns = ((state**2).sum(axis=0) - 2 * actions.T @ state).argmin(axis=1)
    # A velocity that is set to an observed error stays near it too, but the error does not follow.
    ahead, moves = actions - state[:, columns], (reached - state)[:, columns]
    is_in_reach = np.linalg.norm(moves, axis=0) <= _MOST_OVERSHOOT * np.linalg.norm(ahead, axis=0)
    follows = is_in_reach & ((ahead * moves).sum(axis=0) >= 0)
    as_it_is = _pose(columns, np.where(follows, distance_from(state[:, columns]), np.inf))

    # In other units, a target is a line in the pose, plus a lead that the next move follows.
    covariance = (actions - actions.mean(axis=0)).T @ (state - state.mean(axis=0))
    columns = (covariance**2 / np.maximum(state.var(axis=0), 1e-12)).argmax(axis=1)
    seen, moves = state[:, columns], (reached - state)[:, columns]
    terms = np.stack([seen.T, moves.T, np.ones_like(seen.T)], axis=-1)
    scale, lead, offset = (np.linalg.pinv(terms) @ actions.T[..., None])[..., 0].T
    # Under a linear controller the move is itself a line in the pose, so any scale would fit.
    together = np.mean((seen - seen.mean(axis=0)) * moves, axis=0)
    is_determined = together**2 < _COLLINEAR * seen.var(axis=0) * moves.var(axis=0)
    follows = is_determined & (scale * lead > 0)
    distance = np.where(follows, distance_from(seen * scale + offset), np.inf)
    converted = _pose(columns, distance) | {"pose_scale": scale, "pose_offset": offset}
    is_converted = np.isfinite(distance) & (2 * distance < as_it_is["pose_distance"])
    return {key: np.where(is_converted, converted[key], as_it_is[key]) for key in as_it_is}


def own_units(spec: TaskSpec, actions: np.ndarray) -> np.ndarray:
    return spec.to_env_action(actions).reshape(actions.shape)


def _usual_most(values: np.ndarray) -> np.ndarray:
    """Returns each column's large magnitude. Zeros do not count, since a gripper rarely moves."""
    moving = (column[column > 0] for column in np.abs(values).T)
    return np.array([np.quantile(m, _QUANTILE, method="higher") if len(m) else 0.0 for m in moving])


def _describe(limits: Limits, origin: str) -> str:
    def listed(values: np.ndarray) -> str:
        return f"[{', '.join(f'{value:.3g}' for value in values)}]"

    text = (
        f"{origin}, an action changes by at most {listed(limits['change'])} in a step, and has a "
        f"magnitude of at most {listed(limits['largest'])}."
    )
    if "pose_distance" in limits:
        text += f" It stays within {listed(limits['pose_distance'])} of the observed pose."
    return text
