"""The network of a controller, and the file that stores it."""

import dataclasses
import hashlib
from pathlib import Path

import numpy as np

from acme_explore.networks.numpy_mlp import Weights, forward

FOLDER = Path(__file__).parent
_CONTROLLER_BY_PREFIX = {
    "d4rl/antmaze-": "ant",
    "ogbench/antmaze-": "ant",
    "adroit/door": "door",
    "adroit/pen": "pen",
    "adroit/relocate": "relocate",
}


@dataclasses.dataclass(frozen=True)
class Controller:
    """An MLP from standardized inputs to an action in [-1, 1]."""

    mean: np.ndarray
    std: np.ndarray
    layers: Weights

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        standardized = ((inputs - self.mean) / self.std).astype(np.float32)
        return forward(self.layers, standardized).clip(-1.0, 1.0)

    def save(self, path: Path) -> None:
        arrays = {
            f"{name}/{key}": array
            for name, layer in self.layers.items()
            for key, array in layer.items()
        }
        np.savez(path, mean=self.mean, std=self.std, **arrays)


def controller_for(env: str) -> str | None:
    """Returns the name of the controller that can act in a built-in task, if there is one."""
    prefixes = (prefix for prefix in _CONTROLLER_BY_PREFIX if env.startswith(prefix))
    return next(map(_CONTROLLER_BY_PREFIX.get, prefixes), None)


def load_controller(name: str, folder: Path = FOLDER) -> Controller:
    """Returns the controller `ant`, `door`, `pen` or `relocate`."""
    with np.load(folder / f"{name}.npz") as arrays:
        names = (key.removesuffix("/w") for key in arrays if key.endswith("/w"))
        layers = {layer: {key: arrays[f"{layer}/{key}"] for key in "wb"} for layer in names}
        return Controller(arrays["mean"], arrays["std"], layers)


def controller_digest(name: str) -> str:
    """Returns a hash of a controller's weights, so that new weights outdate cached data."""
    return hashlib.sha256((FOLDER / f"{name}.npz").read_bytes()).hexdigest()[:16]
