"""Finds the files that a config file names, and that lie beside it or in the working directory.

A name that could mean two things is refused.
"""

import os
from collections.abc import Collection, Mapping
from typing import Any

from acme_explore.errors import InputError

GENERATED_SETS = "waypoints", "scripted", "mixed", "random"
PATH_KEYS = "prior", "from_run", "skills", "bco_expl_load", "bco_inv_load", "reward_classifier"
CODE_KEYS = "env", "method", "achieved_goal", "prior_reader", "value_net", "disc_net"
_KINDS_OF_SKILLS = "held", "learned", "hindsight"  # For ViSkill alone, `skills` names runs.


def with_paths_beside(
    values: Mapping[str, Any], folder: str, overrides: Mapping[str, Any] = {}
) -> dict[str, Any]:
    """Returns settings in which each path that exists only in `folder` leads there.

    The values that `overrides` replace are left as they are.
    """
    changed = dict(values)
    loads_skills = "viskill" in _texts(overrides.get("method", values.get("method")))
    for key in (values.keys() & PATH_KEYS) - overrides.keys():
        words = _KINDS_OF_SKILLS if key == "skills" and not loads_skills else ()
        built_in = GENERATED_SETS if key == "prior" else ()
        changed[key] = paths_beside(key, values[key], folder, built_in=built_in, words=words)
    if isinstance(by_method := values.get("by_method"), dict):
        changed["by_method"] = {
            name: with_paths_beside(own, folder, {**overrides, "method": name})
            if isinstance(own, dict)
            else own
            for name, own in by_method.items()
        }
    return changed


def paths_beside(
    key: str,
    value: Any,
    folder: str,
    *,
    built_in: Collection[str] = (),
    words: Collection[str] = (),
) -> Any:
    """Does the same for one path, or a list of them. Other values are left to be refused.

    `built_in` names stand for a file that the package provides, and `words` are never paths.
    """
    if isinstance(value, list):
        return [paths_beside(key, each, folder, built_in=built_in, words=words) for each in value]
    if not isinstance(value, str) or not value or value in words:
        return value
    if not os.path.exists(beside := os.path.join(folder, value)):
        return value
    if value in built_in:
        raise InputError(
            f"{key}={value} could mean the built-in '{value}' or {os.path.abspath(beside)}. Write "
            f"./{value} for the second, or rename it to get the first."
        )
    if not os.path.exists(value):
        return beside
    if not os.path.samefile(value, beside):
        raise InputError(
            f"{key}={value} could mean {os.path.abspath(value)}, in the working directory, or "
            f"{os.path.abspath(beside)}, beside the config file. Write the whole path of one."
        )
    return value


def _texts(value: Any) -> list[str]:
    values = value if isinstance(value, list | tuple) else [value]
    return [each for each in values if isinstance(each, str) and each]
