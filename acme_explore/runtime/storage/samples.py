"""Arrays that a run stores at each evaluation, mostly for the report: one file of each kind."""

from pathlib import Path

import numpy as np

from acme_explore.errors import check_format_version
from acme_explore.runtime.storage.bundle import UNREADABLE, Bundle
from acme_explore.utils.files import write_atomically

FORMAT_VERSION = 1
LABELS = "labels"  # The labels of some prior transitions.
EMBEDDINGS = "embeddings"  # From the episode observer.


def sample_path(run_folder: Path, kind: str, step: int) -> Path:
    return run_folder / kind / f"step_{step:010d}.safetensors"


def write_sample(run_folder: Path, kind: str, step: int, arrays: dict[str, np.ndarray]) -> None:
    path = sample_path(run_folder, kind, step)
    path.parent.mkdir(exist_ok=True)
    sample = Bundle({"format_version": FORMAT_VERSION, "step": step}, arrays)
    write_atomically(path, sample.encode())


def read_samples(run_folder: Path, kind: str) -> dict[int, dict[str, np.ndarray]]:
    """Returns the samples by step. Damaged files are skipped, since only a picture is lost."""
    samples = {}
    for path in sorted((run_folder / kind).glob("step_*.safetensors")):
        try:
            info, arrays = Bundle.decode(path.read_bytes())
        except (FileNotFoundError, *UNREADABLE):  # A live run removes its older policies.
            continue
        check_format_version(info.get("format_version"), FORMAT_VERSION, path)
        samples[info["step"]] = arrays
    return samples
