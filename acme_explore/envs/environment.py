"""Adapts a Gym or Gymnasium environment to the dm_env interface."""

import copy
import dataclasses
import math
import os
import traceback
from typing import Any, NamedTuple

import dm_env
import numpy as np

from acme_explore.config.settings import DEFAULT_TIME_LIMIT, TaskSettings
from acme_explore.envs import autoreset
from acme_explore.envs.driver import postponing_signals
from acme_explore.envs.image_encoders import image_features
from acme_explore.envs.results import (
    InterfaceError,
    checked_reset,
    checked_step,
    intervention_in,
    success_in,
)
from acme_explore.envs.robot import Clock, Guard
from acme_explore.envs.task_info import task_info_of
from acme_explore.errors import InputError, NonFiniteError, RunFailed
from acme_explore.exported_policy import load_policy
from acme_explore.networks.image_features import ImageFeatures, Seen
from acme_explore.specs.action_limits import LARGEST_VALUE, state_of
from acme_explore.specs.pixels import FrameStack
from acme_explore.specs.task_spec import TaskSpec, chosen_entries, flatten_observation
from acme_explore.utils.deadlines import Hung, call_within, close_or_warn

_FRAMES_PER_SECOND = 30
_PARKING_SECONDS = 60.0
# The file is an exported policy whose one action is the probability of success.
PROBABILITY = {"action_shape": (1,), "action_low": (0.0,), "action_high": (1.0,), "choices": None}


class Outcome(NamedTuple):
    """What one action led to, over all of its repeats. It shares no buffer with the simulator."""

    observation: np.ndarray
    reward: float
    terminated: bool
    truncated: bool


class Environment(dm_env.Environment):
    """A dm_env with flat observations, as `spec` describes them, and actions in [-1, 1].

    An episode's last step has discount 0 if the task terminated, and 1 if it was only truncated.
    `step` is also available in three stages, `own_action`, `simulate` and `interpret`, so that a
    loop over many environments can run each stage for all of them.
    """

    def __init__(
        self, env: Any, spec: TaskSpec, time_limit: int | None, settings: TaskSettings
    ) -> None:
        self.raw, self.spec = env, spec
        self.states_time_limit, time_limit = bool(time_limit), time_limit or DEFAULT_TIME_LIMIT
        self.episode_steps = math.ceil(time_limit / settings.action_repeat)
        self.needs_rewards = True  # If false, as in evaluation, a reward may be None.
        self.gives_rewards = True
        self.task_info = task_info_of(env)
        # Whether this episode has succeeded so far; None if the environment does not say.
        self.success: bool | None = None
        self.env_success: bool | None = None  # Its own opinion, if a classifier decides `success`.
        self.raw_observation: Any = None  # The latest observation, before flattening.
        self.info: dict[str, Any] = {}  # The info of the latest step.
        # The action that an operator took in the latest step, in place of the agent's.
        self.intervention: np.ndarray | None = None
        self.was_helped = False  # Whether an operator has intervened in this episode.
        self.clock = Clock(settings.control_hz) if settings.control_hz else None
        self.guard = Guard(spec, settings, env.observation_space) if self.clock else None
        self.limited: np.ndarray | None = None  # The latest action, if the guard changed it.
        self.image_features = image_features(settings, spec, None) if spec.cameras else None
        self.seen: Seen | None = None  # With cameras, their latest frames and features.
        self.keeps_frames = bool(spec.cameras and settings.keep_frames)
        self._classifier = None
        if path := settings.reward_classifier:
            self._classifier = SuccessClassifier(
                path, settings.classifier_threshold, spec, self.image_features
            )
            self.task_info = dataclasses.replace(
                self.task_info, min_reward=0.0, score_steps=None, labels=None
            )
        self._name, self._owns_raw, self._has_ended_itself = settings.env, True, False
        self._ends_at_success = settings.first_visit_done
        self._remembers_success = settings.remembers_success
        self._action_dtype = env.action_space.dtype or spec.env_action_type
        self._gripper_penalty = settings.gripper_penalty if spec.is_discrete.any() else 0.0
        self._gripper: np.ndarray | None = None  # The discrete values of the latest action.
        self._time_limit, self._action_repeat = time_limit, settings.action_repeat
        self._frames = spec.pixels and FrameStack(spec.pixels)
        self._next_reset: dict[str, Any] = {"seed": None}
        self._steps = 0

    def borrowed(self) -> "Environment":
        """Returns another handle on the same environment and clock, which never closes it."""
        handle = copy.copy(self)
        handle._owns_raw = False
        return handle

    def seed_next_reset(self, seed: int, options: dict[str, Any] | None = None) -> None:
        self._next_reset = {"seed": seed, **({"options": options} if options else {})}

    def end_after_next_step(self) -> None:
        self._steps = self._time_limit

    def reset(self) -> dm_env.TimeStep:
        if self.clock:
            self.clock.end_episode()
            self.clock.check_stop()
        observation, self.info = checked_reset(self.raw, **self._next_reset)
        self._next_reset, self._steps, self.success = {"seed": None}, 0, None
        self.was_helped, self.env_success, self._gripper = False, None, None
        if self._frames:
            self._frames.clear()
        flat = self._finite(self._flatten(observation))
        if self._classifier:
            self._classifier.begin_episode(self.seen or observation)
        if self.clock and self.guard:
            self.guard.read(flat)
            self.guard.begin_episode()
            self.clock.begin_episode()
        return dm_env.restart(flat)

    def step(self, action: np.ndarray) -> dm_env.TimeStep:
        if not self.guard:
            return self.interpret(self.simulate(self.own_action(action)))
        env_action = self.guard.checked(action)
        is_changed = (env_action != self.own_action(action)).any()
        self.limited = self.spec.from_env_actions(env_action.ravel()) if is_changed else None
        with autoreset.recording_resets(self.raw) as resets:
            timestep = self.interpret(self.simulate(env_action))
        if timestep.last() and self.needs_rewards:  # An evaluation stores no step.
            self._check_final_observation(resets, timestep.observation)
        self.guard.read(timestep.observation)
        self.guard.read_reward(timestep.reward)
        if self.intervention is not None:
            self.guard.follow_operator(self.intervention)
        return timestep

    def _check_final_observation(self, resets: list[Any], observation: np.ndarray) -> None:
        """A robot has no trial, so only its training shows that it resets itself."""
        assert self.guard
        if not self._has_ended_itself or autoreset.has_final_observation(self.info):
            return
        has_moved = not np.array_equal(observation, self.guard.observation)
        is_reset = has_moved and autoreset.is_result_of_reset(self.raw_observation, resets)
        if is_reset or autoreset.is_declared_at(self.raw, self._steps):
            raise InterfaceError(autoreset.describe_lost_observation(self.raw, self._name))

    def own_action(self, action: np.ndarray) -> np.ndarray:
        """Returns an action, or a batch of them, in the raw environment's bounds and dtype."""
        return self.spec.to_env_action(action).astype(self._action_dtype)

    def simulate(self, env_action: np.ndarray) -> Outcome:
        """Repeats the action, up to the episode's end, and records its success."""
        total, self.intervention = 0.0, None
        for _ in range(self._action_repeat):
            # A copy for each repeat, since an environment may scale its action in place.
            action = int(env_action) if self.spec.choices else np.array(env_action)
            if self.clock:
                self.clock.wait()
            observation, reward, terminated, truncated, self.info = checked_step(
                self.raw, self.spec.in_parts(action)
            )
            self._steps += 1
            if self.clock:
                self.clock.note_observation()
                self._has_ended_itself = terminated or truncated
            if (intervention := intervention_in(self.info, self.spec)) is not None:
                self.intervention, self.was_helped = intervention, True
            total += self._reward_of(reward)
            if (success := success_in(self.info)) is not None:
                self.success = success or bool(self.success and self._remembers_success)
                if self._classifier:
                    self.env_success = success or bool(self.env_success and self._remembers_success)
            truncated = truncated or self._steps >= self._time_limit
            if terminated or truncated:
                break
        terminated = terminated or bool(self._ends_at_success and self.success)
        flat = self._flatten(observation)
        if self._classifier:
            self._finite(flat)
            self.success = self._classifier(self.seen or observation)
            total, terminated = float(self.success), terminated or self.success
        if self._gripper_penalty and self.needs_rewards:
            total -= self._gripper_penalty * self._has_switched(env_action)
        if self.clock and (terminated or truncated):
            self.clock.end_episode()
        return Outcome(flat, total, terminated, truncated)

    def interpret(self, outcome: Outcome) -> dm_env.TimeStep:
        """Returns the time step for the outcome of `simulate`."""
        observation, reward = self._finite(outcome.observation), outcome.reward
        if not abs(reward) < LARGEST_VALUE:
            raise NonFiniteError(
                f"The environment's reward is NaN or infinite, or too large to learn: {reward}."
            )
        if outcome.terminated:
            return dm_env.termination(reward, observation)
        if outcome.truncated:
            return dm_env.truncation(reward, observation)
        return dm_env.transition(reward, observation)

    def made_up_observation(self) -> np.ndarray:
        """Reads a sample of the observation space as if it had been observed."""
        return self._flatten(self.raw.observation_space.sample())

    def observation_spec(self) -> dm_env.specs.Array:
        return dm_env.specs.Array(
            (self.spec.observation_size,), np.uint8 if self._frames else np.float32
        )

    def action_spec(self) -> dm_env.specs.BoundedArray:
        return dm_env.specs.BoundedArray((self.spec.action_size,), np.float32, -1.0, 1.0)

    @property
    def frames_per_second(self) -> float:
        fps = getattr(self.raw, "metadata", {}).get("render_fps", _FRAMES_PER_SECOND)
        return fps / self._action_repeat

    def small_frames(self) -> np.ndarray:
        """Returns the latest [cameras, side, side, 3] frames that the encoder has read."""
        assert self.seen
        return self.seen.frames

    def render(self) -> Any:
        return self.raw.render()

    def close(self) -> None:
        if self._owns_raw:
            self._owns_raw = False
            self.raw.close()

    def park(self) -> str | None:
        """Closes a robot. Returns what went wrong, if anything did."""
        assert self.clock
        self.clock.is_closed |= self._owns_raw
        is_parked = False
        try:
            with postponing_signals():
                call_within(_PARKING_SECONDS, self.close)
                is_parked = True
            return None
        except Hung as hung:
            details = f"It had not returned after {_PARKING_SECONDS:.0f} s, and was here:\n{hung}"
        except (Exception, SystemExit, KeyboardInterrupt):
            if is_parked:  # A postponed signal has raised.
                raise
            details = traceback.format_exc()
        return f"The robot may not be parked, since its close() failed. Check it.\n{details}"

    def __exit__(self, *exception: object) -> None:
        if not self.guard:
            close_or_warn("the environment", self.close)
        elif problem := self.park():
            raise RunFailed("robot", problem)

    def _has_switched(self, env_action: np.ndarray) -> bool:
        """Whether a discrete part has changed, which HIL-SERL (Luo et al., 2024) penalises."""
        if self.intervention is not None:
            env_action = self.spec.to_env_action(self.intervention)
        before, self._gripper = self._gripper, env_action[self.spec.is_discrete].round()
        return before is not None and bool((before != self._gripper).any())

    def _reward_of(self, reward: float | None) -> float:
        if self._classifier:
            return 0.0
        if reward is None and self.needs_rewards:
            raise InterfaceError("The environment's reward is None, and must be a number.")
        self.gives_rewards &= reward is not None
        return reward or 0.0

    def _flatten(self, observation: Any) -> np.ndarray:
        self.raw_observation, keys = observation, self.spec.observation_keys
        try:
            if self._frames:
                return self._frames.push(chosen_entries(observation, keys))
            if self.image_features:
                self.seen = self.image_features.see(observation)
                flat = self.image_features.flat(self.seen)
            else:
                flat = flatten_observation(observation, keys)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InterfaceError(
                "The environment's observation does not fit its observation_space "
                f"({type(error).__name__}: {error}). Make the two agree."
            ) from error
        if flat.size != self.spec.observation_size:
            raise InterfaceError(
                f"The environment gave {flat.size} observation values, but its "
                f"observation_space declares {self.spec.observation_size}."
            )
        return flat

    def _finite(self, observation: np.ndarray) -> np.ndarray:
        values = state_of(self.spec, observation) if self._frames else observation
        # Counting takes a third as long as `all`.
        if np.count_nonzero(abs(values) < LARGEST_VALUE) != values.size:
            raise NonFiniteError(
                "The environment's observation is NaN or infinite, or beyond "
                f"{LARGEST_VALUE:g}: {values}."
            )
        return observation


class SuccessClassifier:
    """Says whether the environment's own observation shows a success.

    With cameras it takes what the environment has `Seen`, so that no frame is encoded twice.
    """

    def __init__(
        self, path: str, threshold: float, spec: TaskSpec, features: ImageFeatures | None = None
    ) -> None:
        advice = "`acme-explore classifier` trains one for these settings."
        if not os.path.isfile(path := os.path.expanduser(path)):
            raise InputError(f"reward_classifier={path} is not a file. {advice}")
        function = features and callable(model := features.encoder.model) and model
        self._policy, self._threshold = load_policy(path, image_encoder=function or None), threshold
        stored = self._policy.spec
        if any(getattr(stored, name) != value for name, value in PROBABILITY.items()):
            raise InputError(f"reward_classifier={path} is a policy, not a classifier. {advice}")
        names = "observation_size", "observation_keys", "pixels", "cameras"
        if any(getattr(stored, name) != getattr(spec, name) for name in names):
            raise InputError(f"reward_classifier={path} reads other observations. {advice}")

    def __call__(self, observation: Any) -> bool:
        return self._policy(observation).item() >= self._threshold

    def begin_episode(self, observation: Any) -> None:
        """Starts the stack of frames, if there is one, with the episode's first observation."""
        self._policy.reset()
        self._policy(observation)
