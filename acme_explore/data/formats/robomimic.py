"""Reads robomimic's HDF5 layout, which Isaac Lab and LIBERO write too: a group for each demo."""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

from acme_explore.data.episode import root
from acme_explore.data.formats import fields
from acme_explore.data.formats.episodic import Record, episodic_source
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
    return dataclasses.replace(source, damage=tuple(damage))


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
            if "dones" in stored:  # It can mean a success, the last row, or either.
                stored["infos/dones"] = stored.pop("dones")
            if isinstance(success := group.attrs.get("success"), np.bool_ | np.number):
                metadata["success"] = np.array(bool(success))
            yield Record(stored, metadata)
