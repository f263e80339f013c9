"""Expands lists of values into runs, and gives each a folder that a later sweep finds again."""

import collections
import itertools
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from acme_explore.config import sources
from acme_explore.config.settings import Config
from acme_explore.errors import InputError
from acme_explore.files import digest_of
from acme_explore.runtime import configure
from acme_explore.runtime.preparation import completed
from acme_explore.runtime.storage.run_folder import RunFolder

MAX_RUNS = 1000  # SLURM's default limit for an array.
_VALUE_LENGTH, _NAME_LENGTH = 32, 160


class Run(NamedTuple):
    overrides: dict[str, Any]
    config: Config
    folder: RunFolder

    @property
    def is_finished(self) -> bool:
        summary = self.folder.read_summary()
        is_whole = summary.get("env_steps", 0) >= self.config.run.max_steps
        return is_whole and summary["status"] == "finished"


def expand(source: str, grid: Mapping[str, Sequence[Any]], out: Path, launch: str) -> list[Run]:
    """Returns a run for each combination. Raises if any of them would be refused its settings."""
    _check_size(grid)
    values, varied = sources.read_source(source), [key for key in grid if len(grid[key]) > 1]
    combinations = [dict(zip(grid, row, strict=True)) for row in itertools.product(*grid.values())]
    configs = [completed(configure.resolve(values, each), launch) for each in combinations]
    identities = [_identity(config, varied) for config in configs]
    if len(set(identities)) < len(identities):
        raise InputError("Two runs of this sweep have the same settings. Give each value once.")

    earlier = {}
    for folder in (RunFolder(path.parent) for path in sorted(out.glob("*/config.yaml"))):
        earlier[_identity(configure.resolve(folder.read_config(), {}), varied)] = folder
    names = [_name(each, varied, c.run.seed) for each, c in zip(combinations, configs, strict=True)]
    uses, runs = collections.Counter(names), []
    for overrides, config, identity, name in zip(
        combinations, configs, identities, names, strict=True
    ):
        folder = RunFolder(out / (f"{name}-{identity[:6]}" if uses[name] > 1 else name))
        if identity not in earlier and folder.config.exists():
            raise InputError(
                f"{folder.path} holds a run with other settings. Choose another --out."
            )
        runs.append(Run(overrides, config, earlier.get(identity, folder)))
    return runs


def _check_size(grid: Mapping[str, Sequence[Any]]) -> None:
    for key, values in grid.items():
        if not isinstance(values, list) or not values:
            raise InputError(f"A sweep takes a list of values for {key}, such as [{values!r}].")
    if (count := math.prod(map(len, grid.values()))) > MAX_RUNS:
        raise InputError(f"That is {count:,} runs, and a sweep may have {MAX_RUNS:,}. Split it.")


def _identity(config: Config, varied: Sequence[str]) -> str:
    """Leaves out what a resumed run may change, unless the sweep varies it."""
    free = set(configure.RESUMABLE_KEYS) - {*varied, "prior"}
    return digest_of({key: value for key, value in config.flat().items() if key not in free})


def _name(overrides: Mapping[str, Any], varied: Sequence[str], seed: int) -> str:
    parts = [f"{_slug(key)}_{_slug(overrides[key])}-" for key in varied if key != "seed"]
    return f"{''.join(parts)[:_NAME_LENGTH]}seed_{seed}"


def _slug(value: Any) -> str:
    words = re.findall(r"[\w.+-]+", str(value).rpartition("/")[2], re.ASCII)
    return "_".join(words)[:_VALUE_LENGTH].lstrip(".")
