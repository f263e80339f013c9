"""The user's own frozen policy, to whose actions a learned correction is added."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from acme_explore.errors import InputError
from acme_explore.networks.image_features import open_session
from acme_explore.specs.task_spec import TaskSpec, leaves
from acme_explore.utils.installation import require_extra

STATE, NEXT_STATE = "state/", "next_state/"  # The prefixes of an ONNX model's memory.
_ACTION_OUTPUTS = "action", "actions"
_WRAP = "Call the model in a function of your own, and give that as module:function."


class BasePolicy:
    """Gives one action at each step, from a policy that may return a chunk of them.

    `policy` takes the environment's own observation. Its `reset`, if it has one, begins an episode.
    """

    def __init__(self, policy: Callable[..., Any], spec: TaskSpec) -> None:
        self._policy, self._spec = policy, spec
        self._chunk: list[np.ndarray] = []

    def __call__(self, observation: Any, state: np.ndarray) -> np.ndarray:
        """Returns an action in [-1, 1]. `state` is the flat observation without its images."""
        if not self._chunk:
            takes_state = isinstance(self._policy, OnnxPolicy)
            given = self._policy(observation, state) if takes_state else self._policy(observation)
            self._chunk = list(self._spec.from_env_actions(self._checked(given)).clip(-1.0, 1.0))
        return self._chunk.pop(0)

    def reset(self) -> None:
        """Forgets the rest of the chunk, and whatever the policy itself remembers."""
        self._chunk = []
        if reset := getattr(self._policy, "reset", None):
            reset()

    def _checked(self, given: Any) -> np.ndarray:
        try:
            actions = self._spec.flat_env_actions(given)
        except (KeyError, TypeError, ValueError):
            actions = np.array(np.nan)
        if not (actions.size and np.isfinite(actions).all()):
            raise InputError(
                f"The base policy gave {given!r:.200}. It must give an action of "
                f"{self._spec.action_size} finite values, or a chunk with a row for each step."
            )
        return actions


class Port(NamedTuple):
    """An input or an output of an ONNX model. An axis of any length has length 1 here."""

    name: str
    dtype: np.dtype
    shape: tuple[int, ...]


class OnnxPolicy:
    """Runs an ONNX model on one observation.

    Attributes:
      ports: All of its inputs, in order.
      inputs: Those that are no memory. Each takes the entry of its name, or a sole one the state.
      memory: The inputs `state/NAME`, which take the outputs `next_state/NAME`.
      output: The one that is named `action` or `actions`, or else the first.
    """

    def __init__(self, content: bytes) -> None:
        require_extra("onnx", "Running an .onnx file")
        self._session = open_session(content, "the base policy")
        self.ports = inputs = list(map(_port, self._session.get_inputs()))
        names = [output.name for output in self._session.get_outputs()]
        self.memory = [port for port in inputs if next_name(port.name) in names]
        self.inputs = [port for port in inputs if port not in self.memory]
        self.output = next((name for name in names if name in _ACTION_OUTPUTS), names[0])
        self.reset()

    def reset(self) -> None:
        self._remembered = {port.name: np.zeros(port.shape, port.dtype) for port in self.memory}

    def __call__(self, observation: Any, state: np.ndarray) -> np.ndarray:
        entries = leaves(observation) if isinstance(observation, Mapping) else {}
        values = {}
        for port in self.inputs:
            key = self.entry_of(port, list(entries))
            values[port.name] = _fitted(np.asarray(entries[key] if key else state), port)
        return self.run(values)

    def run(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        wanted = [self.output, *map(next_name, self._remembered)]
        action, *memory = self._session.run(wanted, {**values, **self._remembered})
        self._remembered = dict(zip(self._remembered, memory, strict=True))
        return action

    def entry_of(self, port: Port, keys: Sequence[str]) -> str | None:
        """Returns the key of the observation's entry that an input takes, or None for the state."""
        path = port.name.replace(".", "/")
        forms = port.name, path, path.removeprefix("observation/")
        key = next((form for form in forms if form in keys), None)
        if not key and len(self.inputs) > 1:
            raise InputError(
                f"The base policy's input '{port.name}' is none of the observation's entries "
                f"({', '.join(keys) or 'it is one array'}). {_WRAP}"
            )
        return key


def next_name(name: str) -> str | None:
    return NEXT_STATE + name.removeprefix(STATE) if name.startswith(STATE) else None


def _port(declared: Any) -> Port:
    kind = declared.type.removeprefix("tensor(").removesuffix(")")
    shape = tuple(length if isinstance(length, int) else 1 for length in declared.shape)
    return Port(declared.name, np.dtype("float32" if kind == "float" else kind), shape)


def _fitted(values: np.ndarray, port: Port) -> np.ndarray:
    """Adds axes of length 1, and never guesses at a layout or a scale."""
    is_unscaled = values.dtype == np.uint8 != port.dtype and values.ndim > 1
    if is_unscaled or values.squeeze().shape != np.empty(port.shape, bool).squeeze().shape:
        raise InputError(
            f"The base policy's input '{port.name}' takes {port.dtype} of shape {port.shape}, and "
            f"the environment gives {values.dtype} of shape {values.shape}. {_WRAP}"
        )
    return values.reshape(port.shape).astype(port.dtype)
