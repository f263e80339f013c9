"""Reads a policy's weights into a typed description, which the NumPy and the ONNX code both walk.

Nodes, checkpoints and exported files hold a policy as nested dicts of arrays, whose entries say
what kind it is. Each class's `of` reads those entries, and shares the arrays. An MLP's own
entries are in `numpy_mlp`.
"""

import enum
from typing import NamedTuple

import numpy as np

from acme_explore.networks.numpy_mlp import Weights


class Head(enum.IntEnum):
    """What a policy's outputs mean. Exported policies store these values."""

    GAUSSIAN = 0  # The mean, then the log standard deviation.
    DETERMINISTIC = 1
    ACTION_VALUES = 2  # Or logits.
    UNSQUASHED = 3  # A Gaussian with no tanh. The environment clips its actions.


class Feedforward(NamedTuple):
    """An MLP, with what is done to the observation before it, in the order of the fields.

    Attributes:
      encoder: Convolutions, for pixels. The observation then needs none of the next four.
      filter: The running `mean` and `std` of whole observations.
      columns: The columns that are read.
      normalizer: The `mean` and `std` of those columns.
      scales: The `mean` and `std` of the prior's observations.
      mlp: The layers, and any `differences` that follow the scaled values.
        An ensemble's have a leading axis of members.
      head: A value of `Head`.
    """

    encoder: Weights | None
    filter: Weights | None
    columns: np.ndarray | None
    normalizer: Weights | None
    scales: Weights | None
    mlp: Weights
    head: int

    @classmethod
    def of(cls, weights: Weights) -> "Feedforward":
        get = weights.get
        normalizer = get("inputs")
        columns = (normalizer or weights).get("columns")
        head = int(get("head", Head.GAUSSIAN))
        return cls(get("encoder"), get("filter"), columns, normalizer, get("scales"), weights, head)

    @property
    def is_ensemble(self) -> bool:
        return self.mlp["layer_0"]["w"].ndim == 3


class Recurrent(NamedTuple):
    """A `gru` between the network's inputs and its MLP. Inputs beyond its own pass around it."""

    network: Feedforward
    gru: Weights

    @classmethod
    def of(cls, weights: Weights) -> "Recurrent":
        return cls(Feedforward.of(weights), weights["gru"])

    @property
    def input_size(self) -> int:
        return len(self.gru["input"]["w"])

    @property
    def hidden_size(self) -> int:
        return len(self.gru["hidden"]["w"])


class SkillChooser(NamedTuple):
    """The network chooses a skill for `horizon` steps. With no `decoder`, that is a held action."""

    network: Feedforward
    horizon: int
    decoder: Weights | None

    @classmethod
    def of(cls, weights: Weights) -> "SkillChooser":
        return cls(Feedforward.of(weights), int(weights["horizon"]), weights.get("decoder"))


class EditedClone(NamedTuple):
    """The network gives `steps` actions at once, and the MLP `edit` changes them all alike.

    Attributes:
      actions: The `std` of the prior's actions, and the `offset` and `slope` of the clone's tanh.
      unit: The clone's error in that `std`.
      bound: The largest edit, in units of that error.
    """

    network: Feedforward
    steps: int
    actions: Weights
    edit: Weights
    unit: np.ndarray
    bound: np.ndarray

    @classmethod
    def of(cls, weights: Weights) -> "EditedClone":
        own, actions, edit = weights["open_loop"], weights["actions"], weights["edit"]
        network, steps = Feedforward.of(weights), int(own["steps"])
        return cls(network, steps, actions, edit, own["unit"], own["bound"])


class RoutedClone(NamedTuple):
    """The network walks towards a subgoal, which a table gives for the nearest of some places.

    Attributes:
      projection: Maps an observation, less the mean of `scales`, to its place.
      horizon: The steps in which the prior data travels one unit of places.
      speed, lead: The most units in a horizon, and the horizons in which to reach a near subgoal.
      nodes, subgoals: Places, and for each the place to head for from there.
      has_arrived: Whether a node is so near the goals that the policy heads for those.
      goals: Places in and around those where a reward was found. Each has a turn of one horizon.
      detours: For each turn, the offset by which a stuck agent tries to free itself.
      effort: A factor of the action.
    """

    network: Feedforward
    projection: np.ndarray
    horizon: int
    speed: np.ndarray
    lead: np.ndarray
    nodes: np.ndarray
    subgoals: np.ndarray
    has_arrived: np.ndarray
    goals: np.ndarray
    detours: np.ndarray
    effort: np.ndarray = np.ones((), np.float32)

    @classmethod
    def of(cls, weights: Weights) -> "RoutedClone":
        route = weights["route"]
        return cls(Feedforward.of(weights), **{**route, "horizon": int(route["horizon"])})

    @property
    def padding(self) -> np.ndarray:
        """The matrix that pads a place with zeros, since the network was sized before the data."""
        observed, features = self.projection.shape
        return np.eye(features, len(self.network.mlp["layer_0"]["w"]) - observed, dtype=np.float32)


class Chain(NamedTuple):
    """How several skills are chained.

    Attributes:
      progress: The observation's columns of the step, and of whether a subtask is practised alone.
      state: Its columns of the state.
      desired: Its columns of each subtask's goal, a row for each.
      starts: The step at which each subtask begins.
      is_on: False while the subgoals are still the task's own.
      bound: The scale of the chosen positions.
      is_free: For each subtask, which of the chosen positions count.
      choosers: A subgoal policy for each subtask but the last, by its number.
    """

    progress: np.ndarray
    state: np.ndarray
    desired: np.ndarray
    starts: np.ndarray
    is_on: bool
    bound: np.ndarray
    is_free: np.ndarray
    choosers: Weights = {}


class Subtasks(NamedTuple):
    """A feedforward policy's weights for each subtask, and the `chain` if there are several."""

    skills: list[Weights]
    chain: Chain | None

    @classmethod
    def of(cls, weights: Weights) -> "Subtasks":
        skills, chain = weights["skills"], weights.get("chain")
        in_order = [skills[str(index)] for index in range(len(skills))]
        return cls(in_order, Chain(**chain) if chain else None)


Description = Feedforward | Recurrent | SkillChooser | EditedClone | RoutedClone | Subtasks

# Each kind by the entry that marks its weights.
_KINDS: dict[str, type[Description]] = {
    "skills": Subtasks,
    "horizon": SkillChooser,
    "open_loop": EditedClone,
    "route": RoutedClone,
    "gru": Recurrent,
}


def describe(weights: Weights) -> Description:
    """Returns the description of a policy of any kind."""
    return next((kind for mark, kind in _KINDS.items() if mark in weights), Feedforward).of(weights)
