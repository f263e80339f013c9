"""Where the reward may be, and the route to it once it is known.

It runs once for each episode, in the reward-model node or in the learner.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from acme_explore.agents.core.spec import ObserverContext
from acme_explore.agents.planner.contacts import FreeMotion
from acme_explore.agents.planner.features import Steps, slow_features
from acme_explore.agents.planner.graph import Traffic
from acme_explore.agents.planner.learning import SPEED
from acme_explore.agents.scout.search import success_threshold
from acme_explore.replay.extras import BatchWithExtras, ExtrasLayout
from acme_explore.utils.seeds import derive_seed

REACH = 0.5  # The guessed radius of a goal.
_FOUND = 0.9  # The chance of finding it by passing through its centre.
_FAR_POWER, _NEAR = 1.0, 5.0
_TURNS, _GOAL_SPREAD = 64, 0.4
_CAREFUL_EFFORT = 0.8  # An ant then walks an eighth slower, and hardly ever falls over.
_SPARE_SHARE = 0.5  # Of the time limit, which the route must leave for that.


class _Rewarded(NamedTuple):
    """The steps of an episode, or of the prior data, that had more than the lowest reward."""

    places: np.ndarray
    nodes: np.ndarray
    rewards: np.ndarray


def missed(nodes: np.ndarray, path: np.ndarray) -> np.ndarray:
    """Returns the chance that a path would have missed a goal at each node."""
    distances = cKDTree(path).query(nodes, distance_upper_bound=4 * REACH)[0]
    return 1 - _FOUND / (1 + (distances / REACH) ** 3)


class Search:
    """An `EpisodeObserver` that gives the policy its `route`.

    Until a success is known it also gives the actors `search`: the graph, and each node's `chance`
    of hiding the goal. Its results depend only on the seed and the episodes so far, so a resumed
    run repeats them.
    """

    def __init__(self, layout: ExtrasLayout, episode_steps: int, context: ObserverContext) -> None:
        assert context.prior
        packed = np.asarray(context.prior.packed)
        prior, steps_left = layout.plain.unpack(packed), packed[:, -1].astype(np.int64)
        steps = Steps(prior.observation, prior.action, prior.next_observation, steps_left)
        self._seed, self._features = context.seed, slow_features(steps)
        if policy := context.policy:  # The clone was trained in these, whatever the data is now.
            route = policy["route"]
            own = {"projection": route["projection"], "horizon": int(route["horizon"])}
            self._features = self._features._replace(**policy["scales"], **own)
        places = self._features.places(prior.next_observation)
        self._motion = FreeMotion(self._features, steps)
        contacts = self._motion.contacts(steps)
        self._traffic = Traffic(places, contacts, steps_left, self._features.horizon)
        plane = (prior.next_observation - self._features.mean)[:, :2]
        self._to_plane = np.linalg.lstsq(places, plane, rcond=None)[0]

        self._start = int(self._traffic.prior_nodes[0])
        self._episode_steps, self._has_failed = episode_steps, False
        self._missed = np.zeros(0)
        self._first_rewards: list[float] = []
        self._rewarded: list[_Rewarded] = []
        self._lowest = np.inf
        self._plan: dict[str, Any] | None = None
        known = ~np.isnan(prior.reward)
        self._add(places[known], self._traffic.prior_nodes[known], prior.reward[known])

    def observe(self, episode: BatchWithExtras) -> None:
        batch = episode.batch
        places = self._features.places(batch.next_observation)
        nodes = self._traffic.add_episode(places, self._motion.contacts(batch))
        self._start, self._plan = int(nodes[0]), None
        self._first_rewards.append(float(batch.reward[0]))
        self._add(places, nodes, batch.reward)
        # An agent that waits at the goal has not failed.
        self._has_failed |= self._traffic.ended_stuck and batch.reward[-1] <= batch.reward[0]

    def for_samplers(self) -> dict[str, Any]:
        mean, std, projection, horizon, *_ = self._features
        scales = {"mean": mean, "std": std}
        return {"scales": scales, "projection": projection, "horizon": np.int32(horizon)}

    def for_actors(self) -> dict[str, Any]:
        self._plan = self._plan or self._make_plan()
        return self._plan

    def metrics(self) -> dict[str, float]:
        return {"graph_nodes": len(self._missed), "searched": 1 - float(self._missed.mean())}

    def embeddings(self) -> dict[str, np.ndarray]:
        """Returns the nodes and the route, in the plane of the observation's first two values."""
        plan = self.for_actors()
        states = self._traffic.nodes @ self._to_plane + self._features.mean[:2]
        points = {"states": states, "visits": self._traffic.visits, "route": states[self._path]}
        if "search" not in plan:
            points["reward"] = plan["route"]["has_arrived"]
        return {name: each.astype(np.float32) for name, each in points.items()}

    def _add(self, places: np.ndarray, nodes: np.ndarray, rewards: np.ndarray) -> None:
        new_nodes = len(self._traffic.nodes) - len(self._missed)
        self._missed = np.append(self._missed, np.ones(new_nodes))
        if not len(rewards):
            return
        self._missed *= missed(self._traffic.nodes, places)
        self._lowest = min(self._lowest, rewards.min())
        if (is_more := rewards > self._lowest).any():
            self._rewarded.append(_Rewarded(places[is_more], nodes[is_more], rewards[is_more]))

    def _successes(self) -> tuple[np.ndarray, np.ndarray, int] | None:
        """Returns the places and nodes of the successes, and how many episodes had one."""
        if not self._rewarded:
            return None
        places, nodes, rewards = map(np.concatenate, zip(*self._rewarded, strict=True))
        # Before the agent has taken a step, the lowest known reward stands for a first step's.
        threshold = success_threshold(np.array(self._first_rewards or [self._lowest]), rewards)
        episodes = sum(each.rewards.max() > threshold for each in self._rewarded)
        won = rewards > threshold
        return (places[won], nodes[won], episodes) if episodes else None

    def _make_plan(self) -> dict[str, Any]:
        rng = np.random.default_rng(derive_seed(self._seed, "route", len(self._first_rewards)))
        graph, route = self._traffic.graph(), self.for_samplers()
        plan = {"scales": route.pop("scales"), "route": route}
        offsets, detours = rng.standard_normal((2, _TURNS, graph.nodes.shape[1]), np.float32)
        if successes := self._successes():
            places, targets, episodes = successes
            # Episodes that end at the goal show only its edge, and it may move a little.
            spread = _GOAL_SPREAD * (episodes / len(places)) ** 0.5
            goals = rng.choice(places, _TURNS) + np.float32(spread) * offsets
        else:
            # Places near the start get searched on the way to others.
            far = (graph.paths_from(self._start).integral() + _NEAR) ** _FAR_POWER
            chance = self._missed / (self._missed.max() + 1e-300) * far
            plan["search"] = graph._asdict() | {"chance": chance.astype(np.float32)}
            targets = np.full(_TURNS, chance.argmax())
            goals = graph.nodes[targets]
        paths = graph.paths_to(np.unique(targets))
        self._path = paths.path(self._start)
        route |= graph.route(paths) | {
            "speed": np.float32(SPEED),
            "lead": np.float32(max(0.5, 1 / self._features.horizon)),
            "goals": goals,
            "detours": detours / np.linalg.norm(detours, axis=1, keepdims=True),
        }
        steps = paths.integral()[self._start] * self._features.horizon
        has_time = steps < (1 - _SPARE_SHARE) * self._episode_steps
        # With a longer lead, a smaller action would stop short of each subgoal.
        if successes and self._has_failed and has_time and route["lead"] < _CAREFUL_EFFORT:
            route["effort"] = np.float32(_CAREFUL_EFFORT)
        return plan
