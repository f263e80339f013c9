"""Reads robots' demonstrations in HDF5, with a group for each: robomimic's and ManiSkill's.

Isaac Lab, LIBERO and RoboCasa write robomimic's layout too.
"""

import dataclasses
import json
import math
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from acme_explore.data.episode import root, text
from acme_explore.data.formats import fields
from acme_explore.data.formats.episodic import Record, episodic_source
from acme_explore.data.formats.fields import rows_of
from acme_explore.data.formats.folders import numbered
from acme_explore.data.formats.hdf5 import arrays_in, open_for_reading
from acme_explore.data.source import ALL_DEMOS, Source, first_line
from acme_explore.errors import InputError


def open_robomimic(path: Path, split: str | None) -> Source:
    """Opens all demos, or those that the mask `split` names."""
    with open_for_reading(path) as file:
        demos, damage = numbered(file["data"], "demo_"), []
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
    source = episodic_source(str(path), format, lambda: _robomimic_records(path, demos))
    return dataclasses.replace(source.noting(damage=damage), rate_hz=rate_hz or source.rate_hz)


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


def _mask(file: h5py.File, split: str, path: Path) -> set[str]:
    masks = arrays_in(file["mask"], path) if "mask" in file else {}
    if split not in masks:
        raise InputError(
            f"{path} has no mask '{split}'. Set prior_split to one of "
            f"{', '.join([ALL_DEMOS, *masks])}."
        )
    return set(np.ravel(masks[split][()]).astype(str))


def _robomimic_records(path: Path, demos: list[str]) -> Iterator[Record]:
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


def open_maniskill(path: Path) -> Source:
    metadata = _description(path.with_suffix(".json"))
    return episodic_source(str(path), "maniskill", lambda: _maniskill_records(path, metadata))


def _description(path: Path) -> dict[str, np.ndarray]:
    """Returns the task and the controller, which says what an action means."""
    if not path.is_file():
        return {}
    try:
        content = json.loads(path.read_bytes())
        env_id = str(content["env_info"]["env_id"])
        modes = sorted({str(episode.get("control_mode")) for episode in content["episodes"]})
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is damaged, or is not ManiSkill's: {first_line(error)}. Copy it again, or "
            "remove it."
        ) from error
    if len(modes) > 1:
        raise InputError(
            f"{path} mixes the control modes {' and '.join(modes)}, whose actions mean different "
            "things. Convert them to one with ManiSkill's replay_trajectory."
        )
    return {"env_id": text(env_id), "control_mode": text("".join(modes))}


def _maniskill_records(path: Path, metadata: fields.Arrays) -> Iterator[Record]:
    with open_for_reading(path) as file:
        for name in numbered(file, "traj_"):
            stored = arrays_in(file[name], path)
            if not any(stored[p].size for p in fields.names_for(stored, "observation")):
                raise InputError(
                    f"{path}: `{name}` has no `obs`, as in ManiSkill's published demonstrations, "
                    "and `env_states` is not an observation. Add them with `python -m "
                    "mani_skill.trajectory.replay_trajectory --traj-path "
                    f"{shlex.quote(str(path))} --obs-mode state --save-traj`. It records rewards "
                    "only with --record-rewards."
                )
            if "truncated" in stored:  # The group is the episode, whatever its last row says.
                stored["infos/truncated"] = stored.pop("truncated")
            yield Record(stored, metadata)
