"""The limits on the size of data. docs/formats.md states them."""

import math
from collections.abc import Iterable
from typing import Any

import psutil

from acme_explore.errors import InputError

MAX_SOURCE_BYTES = 500 * 10**9
MAX_EPISODE_BYTES = 500 * 10**6  # An episode is one protocol buffer, and is held whole.
MAX_COLUMNS = 1000
MAX_DEPTH = 8


def declared_bytes(arrays: Iterable[Any]) -> int:
    """Returns the size of arrays that may not have been read yet."""
    return sum(math.prod(array.shape) * array.dtype.itemsize for array in arrays)


def check_source_size(size_bytes: int, what: object) -> None:
    _check(size_bytes, MAX_SOURCE_BYTES, what, "for a file. Split it, unless it is damaged.")


def check_episode_size(size_bytes: int, what: object) -> None:
    _check(size_bytes, MAX_EPISODE_BYTES, what, "for one episode. Mark where its episodes end.")


def check_decoded_size(size_bytes: int, what: object) -> None:
    fix = "Leave cameras out with prior_observation_keys, or store smaller images."
    _check(size_bytes, MAX_EPISODE_BYTES, what, f"for one episode's images. {fix}")


def check_memory(size_bytes: int, what: object, fix: str) -> None:
    """Refuses data that is held whole and needs over a quarter of the machine's memory.

    The margin is for the copies that nodes and conversions make.
    """
    if size_bytes < 2**20:  # Asking for the memory takes longer than stacking so little.
        return
    limit = psutil.virtual_memory().total // 4
    _check(size_bytes, limit, what, f"(a quarter of this machine's memory). {fix}")


def check_nesting(path: str, columns: int, what: object) -> None:
    if path.count("/") >= MAX_DEPTH:
        raise InputError(f"{what}: `{path}` is nested more than {MAX_DEPTH} deep. Flatten it.")
    if columns > MAX_COLUMNS:
        raise InputError(f"{what} has more than {MAX_COLUMNS:,} fields. Join them into arrays.")


def _check(size_bytes: int, limit: int, what: object, reason: str) -> None:
    if size_bytes > limit:
        raise InputError(
            f"{what} needs {size_bytes / 1e9:,.2f} GB, over the limit of {limit / 1e9:,.1f} GB "
            + reason
        )
