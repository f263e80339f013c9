"""A classifier of observations that gives the reward, for the setting `reward_classifier`."""

import os
from typing import Any

from acme_explore.envs.spec import TaskSpec
from acme_explore.errors import InputError
from acme_explore.exported_policy import load_policy

# The file is an exported policy whose one action is the probability of success.
PROBABILITY = {"action_shape": (1,), "action_low": (0.0,), "action_high": (1.0,), "choices": None}


class SuccessClassifier:
    """Says whether the environment's own observation shows a success."""

    def __init__(self, path: str, threshold: float, spec: TaskSpec) -> None:
        advice = "`acme-explore classifier` trains one for these settings."
        if not os.path.isfile(path := os.path.expanduser(path)):
            raise InputError(f"reward_classifier={path} is not a file. {advice}")
        self._policy, self._threshold = load_policy(path), threshold
        stored = self._policy.spec
        if any(getattr(stored, name) != value for name, value in PROBABILITY.items()):
            raise InputError(f"reward_classifier={path} is a policy, not a classifier. {advice}")
        names = "observation_size", "observation_keys", "pixels"
        if any(getattr(stored, name) != getattr(spec, name) for name in names):
            raise InputError(f"reward_classifier={path} reads other observations. {advice}")

    def __call__(self, observation: Any) -> bool:
        return self._policy(observation).item() >= self._threshold

    def begin_episode(self, observation: Any) -> None:
        """Starts the stack of frames, if there is one, with the episode's first observation."""
        self._policy.reset()
        self._policy(observation)
