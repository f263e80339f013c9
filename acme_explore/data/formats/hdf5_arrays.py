"""Opens HDF5 files, and lists their arrays without reading them."""

import os
from pathlib import Path
from typing import Any

import h5py

from acme_explore.data import limits
from acme_explore.data.formats import fields
from acme_explore.data.formats.folders import path_inside
from acme_explore.data.formats.jpeg_frames import JpegFrames
from acme_explore.errors import InputError


def open_for_reading(path: Path) -> h5py.File:
    # The cache must hold a row of a compressed array's chunks. Some shared disks cannot lock.
    return h5py.File(path, "r", rdcc_nbytes=16 * 2**20, locking="best-effort")


def arrays_in(group: Any, where: Path, prefix: str = "") -> dict[str, Any]:
    """Returns the datasets under a group by path, unread. `where` is the group's file."""
    if isinstance(group, h5py.Dataset):
        raise InputError(f"{where}: `{group.name}` must be a group of arrays.")
    arrays: dict[str, Any] = {}
    for name in group:
        item, path = group[name], prefix + name
        limits.check_nesting(path, len(arrays), where)
        if isinstance(item, h5py.Dataset):
            _check_stored_beside(item, where, f"{where}: `{path}`")
        if isinstance(item, h5py.Group):
            arrays |= arrays_in(item, where, f"{path}/")
        elif isinstance(item, h5py.Dataset) and item.shape is not None and _is_plain(item):
            arrays[path] = item
        elif fields.field_of(path):
            raise InputError(f"{where}: `{path}` must be an array of numbers, a row per step.")
    return arrays


def _check_stored_beside(array: h5py.Dataset, file: Path, what: str) -> None:
    """Refuses an array whose content is in a file outside the folder of `file`."""
    holder = os.path.abspath(os.fsdecode(h5py.h5f.get_name(array.id)))
    names = [holder, *(os.path.abspath(name) for name, *_ in array.external or ())]
    if array.is_virtual:
        folder = os.path.dirname(holder)
        names += [os.path.join(folder, source.file_name) for source in array.virtual_sources()]
    for name in names:
        path_inside(file.parent, name, what)


def _is_plain(array: h5py.Dataset) -> bool:
    """Returns whether a dataset holds numbers, text, or Minari's variable-length JPEG frames."""
    is_text = h5py.check_string_dtype(array.dtype) is not None
    return array.dtype.kind in "biuf" or is_text or JpegFrames.holds_jpegs(array)
