"""Recognises a file's format from its content, and opens it with that format's reader."""

from pathlib import Path

import h5py

from acme_explore.data.formats.episode_lists import open_npy, open_pickle
from acme_explore.data.formats.hdf5 import open_hdf5
from acme_explore.data.formats.npz import open_npz
from acme_explore.data.source import Source, reading
from acme_explore.errors import InputError

_READERS = {
    b"PK\x03\x04": open_npz,
    b"PK\x05\x06": open_npz,
    b"\x93NUMPY": open_npy,
    **{bytes([0x80, protocol]): open_pickle for protocol in range(2, 6)},
    **dict.fromkeys((b"(lp", b"(dp", b"]q", b"}q", b"cnumpy"), open_pickle),  # Protocols 0 and 1.
}
_ADVICE = {
    b"version https://git-lfs": "is a Git LFS pointer, not the data. Run `git lfs pull`.",
    b"\x1f\x8b": "is compressed with gzip. Unpack it first.",
    b"<!DOCTYPE": "is a web page, not the data. Download it again.",
}


def open_file(path: Path) -> Source:
    with reading(path):
        with path.open("rb") as file:
            start = file.read(64)
        if not start:
            raise InputError(f"{path} is empty: it has 0 bytes. Copy or save it again.")
        for magic, reader in _READERS.items():
            if start.startswith(magic):
                return reader(path)
        if h5py.is_hdf5(path):
            return open_hdf5(path)
    for magic, advice in _ADVICE.items():
        if start.startswith(magic):
            raise InputError(f"{path} {advice}")
    raise InputError(
        f"{path} is in no known format: it starts with {start[:16]!r}. Use HDF5, .npz, .npy or a "
        "pickle of episodes, or an RLDS or Minari folder."
    )
