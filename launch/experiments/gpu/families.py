"""A few updates of each family of methods, and how far two results of them are apart."""

import collections
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

# Rounding alone gives about 1e-6. But it can move one ReLU's input across zero, and Adam magnifies
# what that does to a small gradient. That has given 3e-3 between two CPU programs.
TOLERANCE = 2e-2
# A pre-trained model, a network's parameters, or one of Adam's moments for it. Other arrays are
# compared alone.
_PART = re.compile(r"stages/[^/]+|.*?/(params|mu|nu)\b|.*?(?=/(layer|norm)_\d)|.*")


class Family(NamedTuple):
    """A preset, and the settings that end it a few updates after its random warm-up."""

    preset: str
    overrides: Mapping[str, Any]


_SAC = {"start_training": 256, "max_steps": 260, "prior_steps": 1000}
_LABELED = _SAC | {"labeler_start": 256}
_DEMONSTRATED = {"prior": "random", "prior_steps": 1000}
FAMILIES = {
    "explore": Family("pendulum", _LABELED),
    "pixels": Family("pixelmaze", _LABELED | {"icvf_steps": 4}),
    "supe": Family(
        "pendulum",
        _LABELED
        | {"method": "supe", "skill_horizon": 2}
        | {"vae_steps": 4, "vae_hidden_dims": [32, 32], "vae_batch_size": 32},
    ),
    "supe_counts": Family("pendulum", _SAC | {"method": "supe_counts"}),
    "scout": Family(  # Its critics start after the first episode, of 200 steps.
        "pendulum", {"method": "scout", "clone_steps": 4, "prior_steps": 1000, "max_steps": 206}
    ),
    "planner": Family(
        "pendulum", {"method": "planner", "clone_steps": 4, "prior_steps": 1000, "max_steps": 4}
    ),
    "sunrise": Family("sunrise-pendulum", _SAC),
    "goals": Family(
        "omega-smallmaze",
        {"warm_up": 300, "initial_explore": 400, "max_steps": 310, "eval_at_start": False},
    ),
    "gail": Family(
        "gail-pendulum",
        _DEMONSTRATED | {"num_processes": 2, "num_steps": 64, "num_epochs": 1, "max_steps": 128},
    ),
    "bco": Family(
        "bco-pendulum",
        _DEMONSTRATED
        | {"bco_expl_steps": 200, "bco_inv_epochs": 1, "bc_pre_num_epochs": 1, "max_steps": 200},
    ),
    "skills": Family(
        "viskill-latch",
        {"prior_steps": 250, "n_seed_steps": 50, "skill_steps": 75, "max_steps": 150}
        | {"update_epoch": 2, "sc_update_epoch": 2},
    ),
}


def largest_difference(
    reference: Mapping[str, np.ndarray], other: Mapping[str, np.ndarray]
) -> tuple[float, str]:
    """Returns the largest relative distance between two states' parts, and that part's path.

    Adam's moments are parts of their own, so the gradients are compared as well as the weights.
    The distance is infinite where an array is missing, has another shape, or holds NaN.
    """
    parts = collections.defaultdict(list)
    for path in sorted({*reference, *other}):
        if path not in reference or path not in other or reference[path].shape != other[path].shape:
            return np.inf, path
        match = _PART.match(path)
        assert match
        parts[match.group()].append(path)

    def distance(paths: list[str]) -> float:
        first, second = (
            np.concatenate([np.ravel(state[path]) for path in paths], dtype=np.float64)
            for state in (reference, other)
        )
        differs = first != second  # A bound that starts infinite may still be so in both.
        if not differs.any():
            return 0.0
        if not np.isfinite([first[differs], second[differs]]).all():
            return np.inf
        size = max(np.linalg.norm(each[np.isfinite(each)]) for each in (first, second))
        return float(np.linalg.norm(first[differs] - second[differs]) / size)

    return max((distance(paths), part) for part, paths in parts.items())
