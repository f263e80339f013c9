"""Reads robomimic's HDF5 layout, which Isaac Lab and LIBERO write too: a group for each demo."""

import dataclasses
import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from acme_explore.data.episode import root
from acme_explore.data.formats import fields
from acme_explore.data.formats.episodic import Record, episodic_source
from acme_explore.data.formats.fields import rows_of
from acme_explore.data.formats.folders import natural_order
from acme_explore.data.formats.hdf5_arrays import arrays_in, open_for_reading
from acme_explore.data.source import ALL_DEMOS, Source
from acme_explore.errors import InputError

_DEMO = re.compile(r"demo_\d+")


def is_robomimic(path: Path) -> bool:
    with open_for_reading(path) as file:
        return bool(_demos(file))


def open_robomimic(path: Path, split: str | None = None) -> Source:
    """Opens all demos, or those that the mask `split` names."""
    with open_for_reading(path) as file:
        demos, damage = _demos(file), []
        is_isaac_lab = any("initial_state" in file["data"][demo] for demo in demos[:10])
        rate_hz = _rate_hz(file["data"].attrs.get("env_args"))
        if split not in (None, ALL_DEMOS):
            named = _mask(file, str(split), path)
            demos = [demo for demo in demos if demo in named]
            if not demos:
                raise InputError(
                    f"{path} has none of the {len(named):,} demos that `mask/{split}` names. "
                    "Remove prior_split."
                )
            if absent := len(named) - len(demos):
                damage.append(
                    f"`mask/{split}` names {absent:,} demos that the file lacks. Copy the file "
                    "again, make the mask again, or remove prior_split."
                )
    format = "isaac_lab" if is_isaac_lab else "robomimic"
    source = episodic_source(str(path), format, lambda: _records(path, demos))
    return dataclasses.replace(source, damage=tuple(damage), rate_hz=rate_hz or source.rate_hz)


def _rate_hz(env_args: object) -> float | None:
    """Returns robosuite's `control_freq`, or the rate that Isaac Lab's `sim_args` give."""
    try:
        arguments = json.loads(env_args if isinstance(env_args, bytes) else str(env_args))
        if simulator := arguments.get("sim_args"):
            rate = 1 / (simulator["dt"] * simulator["decimation"])
        else:
            rate = float(arguments["env_kwargs"]["control_freq"])
    except (ValueError, KeyError, TypeError, AttributeError, ZeroDivisionError):
        return None  # Other writers put what they like there, or nothing.
    return rate if 0 < rate < math.inf else None


def _demos(file: h5py.File) -> list[str]:
    data = file.get("data")
    names = data if isinstance(data, h5py.Group) else ()
    return sorted(filter(_DEMO.fullmatch, names), key=natural_order)


def _mask(file: h5py.File, split: str, path: Path) -> set[str]:
    masks = arrays_in(file["mask"], path) if "mask" in file else {}
    if split not in masks:
        raise InputError(
            f"{path} has no mask '{split}'. Set prior_split to one of "
            f"{', '.join([ALL_DEMOS, *masks])}."
        )
    return set(np.ravel(masks[split][()]).astype(str))


def _records(path: Path, demos: list[str]) -> Iterator[Record]:
    with open_for_reading(path) as file:
        for demo in demos:
            group = file["data"][demo]
            stored = arrays_in(group, path)
            # Isaac Lab stores the state after a reset even if no step followed.
            metadata = {p: stored.pop(p) for p in list(stored) if root(p) == "initial_state"}
            if not stored:
                continue
            if not fields.names_for(stored, "observation"):
                raise InputError(
                    f"{path}: `data/{demo}` has no `obs`, and `states` is the simulator's state, "
                    "not an observation. Add them with robomimic's dataset_states_to_obs.py."
                )
            stored = _aligned(stored, group)
            if "dones" in stored:  # It can mean a success, the last row, or either.
                stored["infos/dones"] = stored.pop("dones")
            if isinstance(success := group.attrs.get("success"), np.bool_ | np.number):
                metadata["success"] = np.array(bool(success))
            yield Record(stored, metadata)


def _aligned(stored: dict[str, Any], group: h5py.Group) -> dict[str, Any]:
    """Puts each action and its reward on the row of the observation before them.

    Two projects make their observations with scripts of their own, which store no `next_obs`.
    """
    if fields.names_for(stored, "next_observation"):
        return stored
    if "bddl_file_name" in group.parent.attrs and "robot_states" in stored:
        # LIBERO stores each action beside the observation that it led to.
        first_rows = dict.fromkeys(("actions", "rewards", "dones", "states"), 1)
    elif "layout_id" in str(group.attrs.get("ep_meta")) and "rewards" in stored:
        # RoboCasa pays for the row's own state, so the last action has no known outcome.
        first_rows = {"actions": 0, "rewards": 1, "dones": 1}
    else:
        return stored
    return stored | {
        path: rows_of(stored[path], first, max(0, stored[path].shape[0] - 1))
        for path, first in first_rows.items()
        if path in stored and stored[path].shape
    }
