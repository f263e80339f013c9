"""Samples of a run as it goes, mostly for the report: one file of each kind an evaluation."""

from pathlib import Path

import numpy as np

from acme_explore.errors import check_format_version
from acme_explore.files import write_atomically
from acme_explore.runtime.storage.bundle import UNREADABLE, Bundle

FORMAT_VERSION = 1
LABELS = "labels"  # Of prior rows.
EMBEDDINGS = "embeddings"  # An observer's.


def sample_path(run_folder: Path, kind: str, step: int) -> Path:
    return run_folder / kind / f"step_{step:010d}.safetensors"


def write_sample(run_folder: Path, kind: str, step: int, arrays: dict[str, np.ndarray]) -> None:
    path = sample_path(run_folder, kind, step)
    path.parent.mkdir(exist_ok=True)
    write_atomically(
        path, Bundle({"format_version": FORMAT_VERSION, "step": step}, arrays).encode()
    )


def read_samples(run_folder: Path, kind: str) -> dict[int, dict[str, np.ndarray]]:
    """Returns the samples by step. A damaged one costs only its picture, so it is passed over."""
    samples = {}
    for path in sorted((run_folder / kind).glob("step_*.safetensors")):
        try:
            info, arrays = Bundle.decode(path.read_bytes())
        except UNREADABLE:
            continue
        check_format_version(info.get("format_version"), FORMAT_VERSION, path)
        samples[info["step"]] = arrays
    return samples
