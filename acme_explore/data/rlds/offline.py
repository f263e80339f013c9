"""Keeps TFDS off the network. This is the one place that sets a private name of TFDS's."""

import contextlib
from collections.abc import Iterator

from tensorflow_datasets.core.utils import gcs_utils


@contextlib.contextmanager
def no_cloud_lookups() -> Iterator[None]:
    """Stops TFDS from asking Google Cloud Storage about a dataset.

    It asks even for local builders, whatever `try_gcs` says, and offline that stalls for minutes.
    """
    before = gcs_utils._is_gcs_disabled
    gcs_utils._is_gcs_disabled = True
    try:
        yield
    finally:
        gcs_utils._is_gcs_disabled = before
