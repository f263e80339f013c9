"""Reads ManiSkill's trajectories: an HDF5 group for each, and a JSON file that describes them."""

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from acme_explore.data.episode import text
from acme_explore.data.formats import fields
from acme_explore.data.formats.episodic import Record, episodic_source
from acme_explore.data.formats.folders import natural_order
from acme_explore.data.formats.hdf5_arrays import arrays_in, open_for_reading
from acme_explore.data.source import Source, first_line
from acme_explore.errors import InputError

TRAJECTORY = re.compile(r"traj_\d+")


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
        for name in sorted(filter(TRAJECTORY.fullmatch, file), key=natural_order):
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
