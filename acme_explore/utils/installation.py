"""What this installation has: the core alone or with Launchpad, and which extras."""

import importlib.util
import platform
import sys

from acme_explore.errors import InputError

# The same condition as the environment marker in setup.py, which installs Launchpad, Reverb, Acme
# and TensorFlow only there.
_PLATFORM = sys.version_info[:2], sys.platform, platform.machine()
HAS_LAUNCHPAD = _PLATFORM == ((3, 10), "linux", "x86_64")
DEFAULT_LAUNCH = "local_mp" if HAS_LAUNCHPAD else "single"

# The modules that each extra installs. `make install` installs them all.
EXTRAS = {
    "simulators": ("gymnasium_robotics", "minigrid", "mujoco"),
    "ogbench": ("ogbench",),
    "gym": ("gym",),
    "video": ("pygame",),
    "hdf5": ("h5py",),
    "zarr": ("zarr",),
    "onnx": ("onnx", "onnxruntime"),
    "tensorboard": ("tensorboardX",),
    "mep": ("sklearn",),
}


def require_launchpad(what: str, instead: str = "") -> None:
    """Refuses `what` in the core. `instead` is a sentence that says what works there."""
    if not HAS_LAUNCHPAD:
        raise InputError(
            f"{what} needs Launchpad, which is installed only with Python 3.10 on x86-64 Linux. "
            "On such a machine, `make install` in a clone sets that up in .venv, and fetches "
            f"Python 3.10 if there is none. {instead}".rstrip()
        )


def has_extra(extra: str) -> bool:
    return all(map(importlib.util.find_spec, EXTRAS[extra]))


def require_extra(extra: str, what: str) -> None:
    """Refuses `what` unless the extra is installed."""
    if not has_extra(extra):
        # One of OGBench's requirements, labmaze, has no wheels for later versions.
        limit = ", with Python 3.12 or earlier" if extra == "ogbench" else ""
        raise InputError(f"{what} needs the extra '{extra}'. Run {install_command(extra)}{limit}.")


def install_command(*extras: str) -> str:
    return f'`pip install ".[{",".join(extras)}]"` in a clone'
