"""Recognises a file's format from its content, and opens it with that format's reader.

HDF5, Arrow and Zarr are imported only for the files that need them.
"""

from pathlib import Path

from acme_explore.config.settings import PriorSettings
from acme_explore.data.formats.episode_lists import open_npy, open_pickle
from acme_explore.data.formats.fields import UnknownLayout
from acme_explore.data.formats.npz import open_npz
from acme_explore.data.formats.tables.csv_file import find_table
from acme_explore.data.formats.zarr_stores import is_zarr, open_zarr
from acme_explore.data.source import Source, reading
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.utils.installation import has_extra, require_extra

OTHER_FORMATS = "For another format, give a function that reads it as prior_reader=module:function."


def _open_zip(path: Path) -> Source:
    return open_zarr(path) if is_zarr(path) else open_npz(path)


_READERS = {
    b"PK\x03\x04": _open_zip,
    b"PK\x05\x06": _open_zip,
    b"\x93NUMPY": open_npy,
    **{bytes([0x80, protocol]): open_pickle for protocol in range(2, 6)},
    **dict.fromkeys((b"(lp", b"(dp", b"]q", b"}q", b"cnumpy"), open_pickle),  # Protocols 0 and 1.
}
_ADVICE = {
    b"version https://git-lfs": "is a Git LFS pointer, not the data. Run `git lfs pull`.",
    b"\x1f\x8b": "is compressed with gzip. Unpack it first.",
    b"<!DOCTYPE": "is a web page, not the data. Download it again.",
    b"\xd0\xcf\x11\xe0": "is a spreadsheet's workbook. Save its sheet as CSV.",
    **dict.fromkeys((b"\xff\xfe", b"\xfe\xff"), "is text in UTF-16. Save it as CSV in UTF-8."),
}


def open_file(
    path: Path, settings: PriorSettings | None = None, task: Task | None = None
) -> Source:
    """Opens a file. `settings` and `task` say which columns of a table to read."""
    try:
        with reading(path):
            return _open(path, settings or PriorSettings(), task)
    except UnknownLayout as error:
        raise InputError(f"{error} {OTHER_FORMATS}") from error


def has_demos(path: Path) -> bool:
    """Returns whether a file is in robomimic's layout, the only one whose files have splits."""
    if not _is_hdf5(path):
        return False
    from acme_explore.data.formats.robomimic import is_robomimic

    return is_robomimic(path)


def _is_hdf5(path: Path) -> bool:
    with path.open("rb") as file:
        if file.read(4) == b"\x89HDF":
            require_extra("hdf5", f"Reading {path}")
    if not has_extra("hdf5"):
        return False
    import h5py

    return h5py.is_hdf5(path)  # A file may also start with a block of the user's own.


def _open(path: Path, settings: PriorSettings, task: Task | None) -> Source:
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        raise InputError(f"{path} is empty: it has 0 bytes. Copy or save it again.")
    for magic, reader in _READERS.items():
        if start.startswith(magic):
            return reader(path)
    if _is_hdf5(path):
        from acme_explore.data.formats.hdf5 import open_hdf5

        return open_hdf5(path)
    if start.startswith(b"PAR1"):
        from acme_explore.data.formats.tables.reading import open_parquet_table

        return open_parquet_table(path, settings, task)
    for magic, advice in _ADVICE.items():
        if start.startswith(magic):
            raise UnknownLayout(f"{path} {advice}")
    if table := find_table(path):
        from acme_explore.data.formats.tables.reading import open_csv

        return open_csv(table, settings, task)
    raise UnknownLayout(
        f"{path} is in no known format: it starts with {start[:16]!r}. The formats are HDF5, .npz, "
        ".npy, pickles, CSV, Parquet and Zarr, and the folders of RLDS, Minari and LeRobot."
    )
