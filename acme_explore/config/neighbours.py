"""Finds the files and modules that a config file names, and that lie beside it.

The working directory comes first, as it does for a path that is typed.
"""

import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

GENERATED_SETS = "waypoints", "scripted", "mixed", "random"
_PATH_KEYS = "prior", "from_run", "skills", "bco_expl_load", "bco_inv_load", "reward_classifier"
_CODE_KEYS = "env", "method", "achieved_goal", "prior_reader", "value_net", "disc_net"


def with_paths_beside(values: Mapping[str, Any], folder: str) -> dict[str, Any]:
    """Returns settings in which each path that exists only in `folder` leads there."""
    changed = dict(values)
    for key in values.keys() & _PATH_KEYS:
        changed[key] = paths_beside(values[key], folder)
    if isinstance(by_method := values.get("by_method"), dict):
        changed["by_method"] = {
            name: with_paths_beside(own, folder) if isinstance(own, dict) else own
            for name, own in by_method.items()
        }
    return changed


def paths_beside(value: Any, folder: str) -> Any:
    """Does the same for one path, or a list of them. Other values are left to be refused."""
    if isinstance(value, list):
        return [paths_beside(each, folder) for each in value]
    if not isinstance(value, str) or not value or value in GENERATED_SETS:
        return value
    beside = os.path.join(folder, value)
    return beside if os.path.exists(beside) and not os.path.exists(value) else value


def passed_over(values: Mapping[str, Any], folder: str) -> Iterator[str]:
    """Yields a line for each file in `folder` that a setting names, and that is not the one used.

    Call it once the modules have been imported.
    """
    for key in _PATH_KEYS:
        for name in _texts(values.get(key)):
            if not os.path.exists(beside := os.path.join(folder, name)):
                continue
            if name in GENERATED_SETS and not (name == "mixed" and os.path.exists(name)):
                yield f"{key}={name} is the generated set. To read {beside}, write that path."
            elif os.path.exists(name) and not os.path.samefile(name, beside):
                yield f"{key}={name} is read from the working directory, and {beside} is not read."
    for key in _CODE_KEYS:
        for name in _texts(values.get(key)):
            module = name.partition(":")[0].partition(".")[0]
            used = getattr(sys.modules.get(module), "__file__", None) if ":" in name else None
            for file in f"{module}.py", os.path.join(module, "__init__.py"):
                beside = os.path.join(folder, file)
                if (
                    used
                    and os.path.exists(beside)
                    and Path(used).resolve() != Path(beside).resolve()
                ):
                    yield f"{key}={name} is imported from {used}, and not from {beside}."


def _texts(value: Any) -> list[str]:
    values = value if isinstance(value, list | tuple) else [value]
    return [each for each in values if isinstance(each, str) and each]
