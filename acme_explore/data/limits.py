"""The size limit on data that is held in memory."""

import psutil

from acme_explore.errors import InputError


def check_size(size_bytes: int, what: object, fix: str = "Use a part of it.") -> None:
    """Refuses more than a quarter of the machine's memory, since nodes hold copies."""
    limit = psutil.virtual_memory().total // 4
    if size_bytes > limit:
        raise InputError(
            f"{what} needs {size_bytes / 1e9:,.1f} GB, over the limit of {limit / 1e9:,.1f} GB "
            f"(a quarter of this machine's memory). {fix}"
        )
