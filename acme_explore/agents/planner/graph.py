"""The graph of places, whose edges are the moves that the data or the agent has made.

Distances, speeds and costs are in the unit of places, which is one horizon's travel.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree

_SPACING, _MOST_NODES = 0.35, 6000  # The agent's own states may double the nodes.
_STUCK, _SLOW, _LAST_HORIZONS = 0.15, 0.6, 5
_BLUR, _LANE = 1.5, 3.5  # In spacings. Counts are pooled within one, and compared within the other.
_SLOW_COST, _FAILURE_COST = 3.0, 4.0
_WALL_SHARE = 0.1  # A node is a wall if more of its steps are contacts.
_WALL_COST = 1e4  # Times the square of that share, so that a long way round is cheaper.
_REVERSE_COST, _GAP_COST = 2.0, 1000.0
_LOOKAHEAD, _MOST_HOPS = 1.2, 12
_SIGHT_SHARES = np.array([0.3, 0.5, 0.7, 0.9])  # Where the way to a subgoal is checked for walls.
_ARRIVED = 1.0
_EDGE = 2**32  # An edge is stored as its tail times this, plus its head.


class Tree(NamedTuple):
    """Shortest paths. Each node `links` to its neighbour towards a root, or else to itself."""

    costs: np.ndarray
    links: np.ndarray
    hops: np.ndarray  # The length of each link.

    def integral(self, values: np.ndarray | float = 1.0) -> np.ndarray:
        """Returns the integral of the nodes' values along each path. By default, its length."""
        sums, links = self.hops * values, self.links
        for _ in range(len(links).bit_length()):
            sums, links = sums + sums[links], links[links]
        return sums

    def path(self, node: int) -> list[int]:
        nodes = [node]
        while self.links[nodes[-1]] != nodes[-1]:
            nodes.append(self.links[nodes[-1]])
        return nodes


class Graph(NamedTuple):
    """[M, features] `nodes`, of which some are `walls`, and [E] edges from `tails` to `heads`."""

    nodes: np.ndarray
    tails: np.ndarray
    heads: np.ndarray
    costs: np.ndarray
    walls: np.ndarray

    def nearest(self, place: np.ndarray) -> int:
        return int(np.square(self.nodes - place).sum(axis=1).argmin())

    def paths_from(self, start: int) -> Tree:
        return self._tree(self.tails, self.heads, np.array([start]))

    def paths_to(self, targets: np.ndarray) -> Tree:
        return self._tree(self.heads, self.tails, targets)

    def route(self, paths: Tree) -> dict[str, np.ndarray]:
        """Returns the entries of a `RoutedClone` that follow the result of `paths_to`.

        A node without a path takes the subgoal of the nearest node that has one.
        """
        nodes, ahead, has_path = self.nodes, paths.links, np.isfinite(paths.costs)
        index = cKDTree(nodes) if self.walls.any() else None
        for _ in range(_MOST_HOPS):
            offsets = nodes[paths.links[ahead]] - nodes
            is_near = np.linalg.norm(offsets, axis=1) < _LOOKAHEAD
            if index is not None:  # Or the agent would cut corners into walls.
                between = nodes[is_near] + _SIGHT_SHARES[:, None, None] * offsets[is_near]
                is_near[is_near] = ~self.walls[index.query(between)[1]].any(axis=0)
            ahead = np.where(is_near, paths.links[ahead], ahead)
        if not has_path.all():
            ahead[~has_path] = ahead[has_path][cKDTree(nodes[has_path]).query(nodes[~has_path])[1]]
        has_arrived = has_path & (paths.integral() < _ARRIVED)
        return {"nodes": nodes, "subgoals": nodes[ahead], "has_arrived": has_arrived}

    def _tree(self, rows: np.ndarray, columns: np.ndarray, roots: np.ndarray) -> Tree:
        size = len(self.nodes)
        matrix = scipy.sparse.csr_matrix((self.costs, (rows, columns)), (size, size))
        costs, links, _ = dijkstra(matrix, indices=roots, min_only=True, return_predecessors=True)
        links = np.where(links < 0, np.arange(size), links)
        return Tree(costs, links, np.linalg.norm(self.nodes - self.nodes[links], axis=1))


def cell_means(places: np.ndarray, spacing: float) -> np.ndarray:
    """Returns the mean of the places in each cell of a grid."""
    cells = np.floor(places / spacing).astype(np.int64)
    _, members = np.unique(cells @ (2**15) ** np.arange(cells.shape[1]), return_inverse=True)
    sums = np.column_stack([np.bincount(members, column) for column in places.T])
    return (sums / np.bincount(members)[:, None]).astype(np.float32)


def smoothed(places: np.ndarray, steps_left: np.ndarray, reach: int) -> tuple[np.ndarray, ...]:
    """Returns each place's mean with those `reach` steps before and after, and a step's travel.

    A path that touches a thin wall then stays clear of it, and so of the paths on its other side.
    """
    steps, is_first = np.arange(len(places)), np.roll(steps_left == 0, 1)
    before = np.maximum(steps - reach, np.maximum.accumulate(steps * is_first))
    after = steps + np.minimum(reach, steps_left)
    travel = np.linalg.norm(places[after] - places[before], axis=1) / np.maximum(after - before, 1)
    return (places[before] + places + places[after]) / 3, travel


class Traffic:
    """Counts how episodes moved at each node, and makes a `Graph` of that.

    `contacts` say which of the steps that lead to `places` a wall stopped.

    Attributes:
      prior_nodes: The node of each of the prior's steps.
      visits: The agent's episodes that passed each node.
      ended_stuck: Whether the newest of them got nowhere in its last horizons.
    """

    def __init__(
        self, places: np.ndarray, contacts: np.ndarray, steps_left: np.ndarray, horizon: int
    ) -> None:
        self._horizon, self._reach, self._spacing = horizon, max(1, horizon // 2), _SPACING
        path, travel = smoothed(places, steps_left, self._reach)
        while len(nodes := cell_means(path, self._spacing)) > _MOST_NODES:
            self._spacing *= 1.2
        self.nodes, self._edges = nodes[:0], np.zeros(0, np.int64)
        self._quick = self._slow = self._failures = self._contacts = self.visits = np.zeros(0)
        self.ended_stuck = False
        self._add_nodes(nodes)
        self.prior_nodes = self._count(path, travel, steps_left, places[contacts])

    def add_episode(self, places: np.ndarray, contacts: np.ndarray) -> np.ndarray:
        """Adds one of the agent's episodes, with nodes where it is new. Returns each step's."""
        steps_left = np.arange(len(places))[::-1]
        path, travel = smoothed(places, steps_left, self._reach)
        is_new = self._index.query(path)[0] > self._spacing
        if is_new.any() and len(self.nodes) < 2 * _MOST_NODES:
            self._add_nodes(cell_means(path[is_new], self._spacing))
        visited = self._count(path, travel, steps_left, places[contacts])
        is_stuck = smoothed(places, steps_left, self._horizon)[1] * self._horizon < _STUCK
        is_stuck[: self._horizon] = False  # It starts at rest.
        self.visits[visited] += 1  # Once for each node, however long it stayed.
        self._failures[visited[is_stuck]] += 1
        self.ended_stuck = is_stuck[-_LAST_HORIZONS * self._horizon :].mean() > 0.8
        return visited

    def graph(self) -> Graph:
        """Returns the moves, their reverses, and as a last resort the gaps between neighbours."""
        tails, heads = np.divmod(self._edges, _EDGE)
        kinds = self._edges, heads * _EDGE + tails, self._near[0] * _EDGE + self._near[1]
        factors = np.repeat([1.0, _REVERSE_COST, _GAP_COST], list(map(len, kinds)))
        edges, first = np.unique(np.concatenate(kinds), return_index=True)
        tails, heads = np.divmod(edges, _EDGE)
        shares = self._contacts / (1 + np.maximum(self._contacts, self._quick + self._slow))
        dearness = self._dearness() + _WALL_COST * shares**2
        lengths = np.linalg.norm(self.nodes[tails] - self.nodes[heads], axis=1)
        costs = factors[first] * lengths * (dearness[tails] + dearness[heads]) / 2
        ends = tails.astype(np.int32), heads.astype(np.int32)
        return Graph(self.nodes, *ends, costs.astype(np.float32), shares > _WALL_SHARE)

    def _dearness(self) -> np.ndarray:
        """Returns each node's cost for a unit of length. It is 1 in the middle of a free lane."""
        own, near = self._near
        quick, slow = (
            counts + 0.25 * np.bincount(own, counts[near], len(counts))
            for counts in (self._quick, self._slow)
        )
        quick += 0.1
        busiest, (own, near) = quick.copy(), self._lane
        np.maximum.at(busiest, own, quick[near])
        failures = self._failures**2 / (1 + self.visits)
        return busiest / quick * (1 + _SLOW_COST * slow / quick) * (1 + _FAILURE_COST * failures)

    def _add_nodes(self, nodes: np.ndarray) -> None:
        self.nodes = np.concatenate([self.nodes, nodes])
        self._index = cKDTree(self.nodes)
        counts = self._quick, self._slow, self._failures, self._contacts, self.visits
        padded = (np.pad(each, (0, len(nodes))) for each in counts)
        self._quick, self._slow, self._failures, self._contacts, self.visits = padded
        self._near, self._lane = self._pairs(_BLUR), self._pairs(_LANE)

    def _pairs(self, spacings: float) -> np.ndarray:
        pairs = self._index.query_pairs(spacings * self._spacing, output_type="ndarray")
        return np.concatenate([pairs, pairs[:, ::-1]]).T

    def _count(
        self, path: np.ndarray, travel: np.ndarray, steps_left: np.ndarray, touched: np.ndarray
    ) -> np.ndarray:
        self._contacts += np.bincount(self._index.query(touched)[1], minlength=len(self.nodes))
        visited = self._index.query(path)[1].astype(np.int64)
        is_slow = travel * self._horizon < _SLOW
        self._quick += np.bincount(visited, ~is_slow, len(self.nodes))
        self._slow += np.bincount(visited, is_slow, len(self.nodes))
        moves = np.flatnonzero((steps_left > 0) & (visited != np.roll(visited, -1)))
        self._edges = np.union1d(self._edges, visited[moves] * _EDGE + visited[moves + 1])
        return visited
