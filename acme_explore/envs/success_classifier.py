"""A classifier of observations that gives the reward, for the setting `reward_classifier`."""

import os

import numpy as np

from acme_explore.envs.spec import TaskSpec
from acme_explore.errors import InputError
from acme_explore.exported_policy import load_policy
from acme_explore.networks.numpy_policy import mean_action

# The file is an exported policy whose one action is the probability of success.
PROBABILITY = {"action_shape": (1,), "action_low": (0.0,), "action_high": (1.0,), "choices": None}


class SuccessClassifier:
    """Says whether a flat observation shows a success."""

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

    def __call__(self, observation: np.ndarray) -> bool:
        probability = self._policy.spec.to_env_action(
            mean_action(self._policy.weights, observation)
        )
        return probability.item() >= self._threshold
