"""Chooses the format of an exported policy by its file's suffix."""

from collections.abc import Callable
from pathlib import Path

from acme_explore.errors import InputError
from acme_explore.exported_policy import ExportedPolicy


def encoder_for(path: Path) -> Callable[[ExportedPolicy], bytes]:
    """Returns the function that gives a policy's bytes in the format that `path` names."""
    suffix = path.suffix.lower()
    if suffix in (".npz", ""):  # A name with no suffix promises no other format.
        return ExportedPolicy.to_bytes
    if suffix == ".onnx":
        from acme_explore.onnx_export.model import onnx_bytes

        return onnx_bytes
    raise InputError(
        f"A policy cannot be written as '{path.suffix}'. End --out in .npz for NumPy, or in "
        ".onnx for ONNX."
    )
