"""The actors' search, which goes to one target after another until a reward is known."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from acme_explore.agents.core.acting import Act
from acme_explore.agents.planner.graph import Graph
from acme_explore.agents.planner.search import REACH, missed
from acme_explore.networks.numpy_mlp import Weights
from acme_explore.networks.numpy_route import Route, place_of
from acme_explore.networks.policy_description import RoutedClone

_OVERHEAD = 5.0  # Added to a path's length, since each turn to a new target costs time.
_PATIENCE = 5  # The horizons without progress after which a target is given up.
_SHUNNED = 2.0  # The radius around such a target that the rest of the episode avoids.
_BEYOND = 1.0  # It aims so far past a target, since a goal often lies at the data's very edge.
_VARIETY = 0.3
_FRESH = 1.0


def best_target(graph: Graph, chance: np.ndarray, start: int, horizons_left: float) -> int:
    """Returns the node whose path from `start` passes the most chance for its length."""
    paths = graph.paths_from(start)
    lengths = paths.integral()
    in_time = np.minimum(1.0, horizons_left / (lengths + 1e-6)) ** 2
    scores = in_time * paths.integral(chance) / (lengths + _OVERHEAD)
    return int((scores if scores.any() else chance).argmax())


class Searcher:
    """Acts for one episode. Each favours another part of the graph, so that actors spread out."""

    def __init__(self, rng: np.random.Generator, episode_steps: int) -> None:
        self._rng, self._episode_steps = rng, episode_steps
        self._follower = Route()
        self._path: list[np.ndarray] = []
        self._given_up: list[np.ndarray] = []
        self._route: dict[str, np.ndarray] = {}
        self._best, self._deadline = np.inf, 0

    def act(self, weights: Mapping[str, Weights], step: int, observation: np.ndarray) -> np.ndarray:
        own = weights["policy"]
        if "search" in own:
            policy = RoutedClone.of(own)
            self._path.append(place_of(policy, observation))
            if not self._route:
                self._wave = self._rng.standard_normal(len(self._path[0])), self._rng.uniform(0, 7)
            if not self._route or self._is_over(policy.horizon):
                self._choose(own["search"], policy)
            own = {**own, "route": {**own["route"], **self._route}}
        return self._follower.act(own, observation)

    def _is_over(self, horizon: int) -> bool:
        """Returns whether the agent has passed its target, or should give it up."""
        place, step, aim = self._path[-1], len(self._path), self._route["goals"][0]
        if step % horizon == 0:
            node = self._graph.nearest(place)
            if self._costs[node] < self._best:
                patience = 1 if self._route["has_arrived"][node] else _PATIENCE
                self._best, self._deadline = self._costs[node], step + patience * horizon
            if step > self._deadline:
                self._given_up.append(aim)
                return True
        return bool(np.linalg.norm(place - aim) < REACH)

    def _choose(self, search: Weights, policy: RoutedClone) -> None:
        graph = Graph(*(search[name] for name in Graph._fields))
        chance = search["chance"] * missed(graph.nodes, np.array(self._path))
        for shunned in self._given_up:
            chance *= -np.expm1(-np.square((graph.nodes - shunned) / _SHUNNED).sum(axis=1) / 2)
        direction, phase = self._wave
        along = graph.nodes @ direction
        chance *= np.exp(_VARIETY * np.cos(2 * along / (along.std() + 1e-6) + phase))

        searched = 1 - chance / (chance.max() + 1e-30)
        graph = graph._replace(costs=graph.costs * (1 + _FRESH * searched[graph.heads]))
        horizons_left = max(1, self._episode_steps - len(self._path)) / policy.horizon
        start = graph.nearest(self._path[-1])
        target = best_target(graph, chance, start, horizons_left)
        paths = graph.paths_to(np.array([target]))
        approach = graph.nodes[target] - graph.nodes[paths.path(start)[-4:][0]]
        aim = graph.nodes[target] + _BEYOND * approach / (np.linalg.norm(approach) + 1e-6)
        self._route = graph.route(paths) | {"goals": np.tile(aim, (len(policy.goals), 1))}
        self._graph, self._costs = graph, paths.costs
        self._best, self._deadline = np.inf, len(self._path) + _PATIENCE * policy.horizon


@dataclasses.dataclass(frozen=True)
class SearchingActorCore:
    """Gives each episode a `Searcher`.

    Attributes:
      random_steps: The weights of step 0 are untrained, so a robot then follows its warm-up.
    """

    episode_steps: int
    random_steps: int = 1
    weight_names: tuple[str, ...] = ("policy",)

    def begin_episode(self, rng: np.random.Generator) -> Act:
        return Searcher(rng, self.episode_steps).act
