"""Studies: sweeps that are stored as a YAML list of grids."""

import itertools
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

from acme_explore.config import keys, sources
from acme_explore.config.sources import PATH_KEYS, paths_beside, with_paths_beside
from acme_explore.errors import InputError

MAX_RUNS = 1000  # SLURM's default limit for an array.
_NO_PATHS = dict.fromkeys(PATH_KEYS)  # As overrides, they keep paths from being looked for.
Combination = tuple[str, dict[str, Any]]  # A preset or file, and its overrides.


def studies() -> dict[str, str]:
    """Returns each shipped study's name and one-line description."""
    return sources.descriptions(sources.shipped_texts("studies"))


def combinations(source: str, grid: Mapping[str, Sequence[Any]]) -> list[Combination]:
    """Returns a sweep's runs. If `source` is a study, `grid` is added to each of its grids."""
    grids = [{**study_grid, **grid} for study_grid in _grids(source, grid)]
    for key, values in (pair for each in grids for pair in each.items()):
        if not isinstance(values, list) or not values:
            raise InputError(f"A sweep takes a list of values for {key}, such as [{values!r}].")
    if (count := sum(math.prod(map(len, each.values())) for each in grids)) > MAX_RUNS:
        raise InputError(f"That is {count:,} runs, and a sweep may have {MAX_RUNS:,}. Split it.")

    found: list[Combination] = []
    for each in grids:
        runs = (
            dict(zip(each, values, strict=True)) for values in itertools.product(*each.values())
        )
        found += [(str(run.pop("preset")), run) for run in runs]
    return found


def is_study(source: str) -> bool:
    if source in studies():
        sources.check_no_file(source, "study")
        return True
    return sources.STUDY_KEY in sources.read_source(source, _NO_PATHS, also=studies())


def _grids(source: str, overrides: Mapping[str, Any]) -> list[dict[str, Any]]:
    if not is_study(source):
        return [{"preset": [source]}]
    shipped = sources.shipped_texts("studies")
    content = (
        sources.parse(shipped[source], source) if source in shipped else sources.read_source(source)
    )
    grids = sources.plain(content)[sources.STUDY_KEY]
    is_listed = (
        content.keys() <= {sources.STUDY_KEY, "expect"} and isinstance(grids, list) and grids
    )
    if not (is_listed and all(isinstance(each, dict) and "preset" in each for each in grids)):
        raise InputError(
            f"{source} must hold only `sweep:`, a list of grids that each name a preset, as in "
            "`- {preset: [pendulum], seed: [0, 1]}`, and perhaps `expect:`."
        )
    if source in shipped:
        return grids
    folder, presets = os.path.dirname(os.path.expanduser(source)), sources.presets()
    for each in grids:
        each["preset"] = paths_beside("preset", each["preset"], folder, built_in=presets)
    return [with_paths_beside(each, folder, _naming_methods(each, overrides)) for each in grids]


def _naming_methods(grid: Mapping[str, Any], overrides: Mapping[str, Any]) -> Mapping[str, Any]:
    """Adds the presets' methods if nothing else names any, since a key may be a path for one."""
    has_own_path = grid.keys() & PATH_KEYS & keys.owners_of_keys().keys()
    if "method" in {*grid, *overrides} or not (has_own_path and isinstance(grid["preset"], list)):
        return overrides
    files = (sources.read_source(str(name), _NO_PATHS) for name in grid["preset"])
    return {**overrides, "method": [values.get("method") for values in files]}
