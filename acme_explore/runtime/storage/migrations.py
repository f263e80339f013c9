"""Brings what earlier releases stored in a run's folder up to date, as it is read.

No file is changed. A resumed run then writes its config and summary in today's form.

The versions of config.yaml:

1. `auto` was an algorithm of its own.
2. `method` is the method that `auto` chose, and `origin.choice` records the choice.
"""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from acme_explore.agents.registry import METHODS
from acme_explore.errors import InputError
from acme_explore.report.metrics import ExperienceRanges, Row, read_rows, success_figures
from acme_explore.runtime.storage.checkpoints import list_checkpoints, read_checkpoint
from acme_explore.runtime.storage.chunk_log import read_whole_chunks
from acme_explore.specs.cameras import SMALLEST_SIDE
from acme_explore.specs.task_spec import leaves

CONFIG_VERSION = 2


def migrated(values: Mapping[str, Any], run: Path | None = None) -> Mapping[str, Any]:
    """Returns the content of a config.yaml in today's form, and any other file's as it is.

    A key that the run lacks takes its default, unless the run was trained with another value.
    """
    if not isinstance(values.get("origin"), dict):
        return values
    if values.get("method") in ("scout", "clone") and "differences" not in values:
        values = _without_search_episodes(values) | {"differences": 0}
    if values.get("format_version") != 1:
        return values
    values = {**values, "format_version": CONFIG_VERSION}
    if run and not values.get("pixels") and _may_read_flat_frames(run):
        values = {"image_encoder": None, **values}
    return _with_named_method(values, run) if values.get("method") == "auto" else values


def migrated_summary(summary: dict[str, Any], metrics: Path) -> dict[str, Any]:
    """Adds the figures of success, which the first summaries lacked."""
    if summary and "held_step" not in summary:
        return success_figures(read_rows(metrics))._asdict() | summary
    return summary


def reward_ranges(run: Path, latest: Row) -> dict[str, float]:
    """Returns the ranges of rewards, for a learner's `latest` row from before they were logged."""
    ranges, steps = ExperienceRanges(), 0
    for chunk in read_whole_chunks(run) if latest else ():
        ranges.add(chunk)
        steps += chunk.length
    return ranges.metrics() if steps >= latest.get("env_steps", 0) else {}


def _without_search_episodes(values: Mapping[str, Any]) -> dict[str, Any]:
    """Scout once tried one target at a time, for so many episodes."""

    def without(keys: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in keys.items() if key != "search_episodes"}

    origin = values["origin"] | {"overrides": without(values["origin"].get("overrides", {}))}
    return without(values) | {"origin": origin}


def _with_named_method(values: dict[str, Any], run: Path | None) -> dict[str, Any]:
    """Names the algorithm that `auto` ran, and records the values that no user had stated."""
    skills = values.get("skills", "held")  # The first release had no other kind.
    if skills == "hindsight":
        name, weight = "dex_scaled", values.get("aux_weight")
        settings = {"aux_weight": 5.0 if weight is None else weight}
    else:
        name, settings = "supe_counts", {"skills": skills}
        if "normalize_rewards" not in values:
            settings["normalize_rewards"] = False
        # The default follows the time limit, and release 0.1.0 overlooked some limits.
        if values.get("skill_horizon") is None and run and (horizon := _saved_horizon(run)):
            settings["skill_horizon"] = horizon
    unread = (METHODS["supe_counts"].keys | METHODS["dex_scaled"].keys) - METHODS[name].keys
    origin = values["origin"]
    overrides = {k: v for k, v in origin.get("overrides", {}).items() if k not in unread}
    chosen = {k: v for k, v in settings.items() if overrides.get(k) is None and v is not None}
    choice = {"method": name, "settings": chosen, "reason": "the run began in an earlier release"}
    kept = {key: value for key, value in values.items() if key not in unread}
    origin = {**origin, "overrides": overrides, "choice": choice}
    return kept | settings | {"method": name, "origin": origin}


def _saved_horizon(run: Path) -> int | None:
    return int(_saved_policy(run).get("horizon", 0)) or None


def _may_read_flat_frames(run: Path) -> bool:
    """Before there was an `image_encoder`, each value of a camera could be an input."""
    weights = leaves(_saved_policy(run)).values()
    return any(max(np.shape(each), default=0) >= SMALLEST_SIDE**2 for each in weights)


def _saved_policy(run: Path) -> Mapping[str, Any]:
    for path in reversed(list_checkpoints(run)):
        with contextlib.suppress(InputError, OSError):  # Whoever needs the checkpoint reports it.
            return read_checkpoint(path).policy
    return {}
