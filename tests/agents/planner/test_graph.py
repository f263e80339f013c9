"""The planner's shortest paths, and the graph that it makes of episodes."""

import itertools

import numpy as np
import pytest

from acme_explore.agents.planner.acting import best_target
from acme_explore.agents.planner.graph import Graph, Traffic, cell_means, smoothed


def line(*ends, step=0.1):
    """Returns places along straight lines between these points."""
    legs = itertools.pairwise(ends)
    counts = ((a, b, round(np.linalg.norm(np.subtract(a, b)) / step)) for a, b in legs)
    return np.concatenate([np.linspace(*each, endpoint=False) for each in counts], dtype="f")


def traffic_of(*paths, horizon=10):
    left = np.concatenate([np.arange(len(each))[::-1] for each in paths])
    places = np.concatenate(paths)
    return Traffic(places, at_wall(places), left, horizon)


def at_wall(places):
    """The tests' thin wall is at x = 100."""
    return np.abs(places[:, 0] - 100) < 0.002


def add_episode(traffic, places):
    traffic.add_episode(places, at_wall(places))


def shortest(traffic, start, end):
    graph = traffic.graph()
    paths = graph.paths_to(np.array([graph.nearest(np.array(end))]))
    return graph.nodes[paths.path(graph.nearest(np.array(start)))]


def row(size, lonely=0):
    """Nodes half a unit apart, joined both ways but for the last `lonely`."""
    links = np.arange(size - 1 - lonely)
    ends = np.concatenate([[links, links + 1], [links + 1, links]], axis=1)
    return Graph(
        np.arange(size)[:, None] / 2, *ends, np.full(2 * len(links), 3.0), np.zeros(size, bool)
    )


def test_costs_and_integrals_along_paths():
    paths = row(5).paths_from(1)
    assert paths.costs.tolist() == [3, 0, 3, 6, 9]
    assert paths.integral().tolist() == [0.5, 0, 0.5, 1, 1.5]
    assert paths.integral(np.array([2, 100, 4, 6, 8])).tolist() == [1, 0, 2, 5, 9]
    assert paths.path(4) == [4, 3, 2, 1]


def test_a_subgoal_lies_about_one_unit_ahead_and_a_lonely_node_borrows_one():
    graph = row(7, lonely=1)
    route = graph.route(graph.paths_to(np.array([0])))
    assert route["subgoals"].ravel().tolist() == [0, 0, 0, 0.5, 1, 1.5, 1.5]
    assert route["has_arrived"].tolist() == [True] * 2 + [False] * 5


def test_the_target_has_the_most_chance_for_its_distance_within_the_episode():
    chance = np.zeros(41)
    chance[[8, 40]] = 1.0, 4.0  # 1 / (1 + 5) is less than 4 / (15 + 5).
    assert best_target(row(41), chance, start=10, horizons_left=20) == 40
    assert best_target(row(41), chance, start=10, horizons_left=5) == 8


def test_cell_means_and_smoothing_within_episodes():
    means = cell_means(np.array([[0.1, 0.1], [0.3, 0.5], [-0.5, 0.0]]), 1.0)
    np.testing.assert_allclose(means, [[-0.5, 0], [0.2, 0.3]])
    path, travel = smoothed(np.array([[0.0], [3], [9], [30]]), np.array([2, 1, 0, 0]), 1)
    assert path.ravel().tolist() == [1, 4, 7, 30] and travel.tolist() == [3, 4.5, 6, 0]


def test_short_episodes_are_stitched_and_can_be_walked_backwards():
    traffic = traffic_of(line((0, 0), (5, 0)), line((4, 0), (4, 5)), line((9, 4), (3, 4)))
    path = shortest(traffic, (0, 0), (9, 4))
    assert np.linalg.norm(path[-1] - (9, 4)) < 0.5
    assert np.linalg.norm(np.diff(path, axis=0), axis=1).max() < 0.7


def test_paths_that_touch_a_thin_wall_from_both_sides_are_not_joined():
    left = [(-1, 0), (-1, 1), (-0.001, 1), *((-1, y) for y in range(1, 6))]
    around = np.float32([*left, (0, 5), *((-x, y) for x, y in left[::-1])])
    assert shortest(traffic_of(around, horizon=1), (-1, 0), (1, 0))[:, 1].max() > 4


def around_the_wall(gap):
    """Returns a path up one side of the wall and down the other, which nears it for a while."""
    left = [(-0.6, 0), (-0.6, 1), (-gap, 2), (-gap, 4), (-0.6, 5), (-0.6, 15), (0, 15.5)]
    return line(*left, *((-x, y) for x, y in left[-2::-1])) + np.float32([100, 0])


def test_paths_that_slide_along_both_sides_of_a_thin_wall_are_not_joined():
    traffic = traffic_of(around_the_wall(0.001), around_the_wall(0.6))
    assert shortest(traffic, (99.4, 0), (100.6, 0))[:, 1].max() > 14


def test_the_agents_own_contacts_close_a_way_through_a_wall():
    traffic = traffic_of(around_the_wall(0.01), around_the_wall(0.6))
    assert shortest(traffic, (99.4, 0), (100.6, 0))[:, 1].max() < 6
    add_episode(traffic, around_the_wall(0.001))
    assert shortest(traffic, (99.4, 0), (100.6, 0))[:, 1].max() > 14


def test_a_subgoal_is_not_beyond_a_wall():
    nodes = np.float32([[0, 0], [0, 0.5], [0.4, 0.8], [0.8, 0.5], [0.8, 0], [0.4, -0.2]])
    graph = Graph(nodes, np.arange(4), np.arange(1, 5), np.ones(4), np.zeros(6, bool))
    for has_wall, subgoal in (False, 4), (True, 2):
        graph.walls[5] = has_wall
        subgoals = graph.route(graph.paths_to(np.array([4])))["subgoals"]
        assert subgoals[0].tolist() == nodes[subgoal].tolist()


def test_the_route_avoids_where_the_agent_got_stuck():
    short, long = line((-2, 0), (10, 0)), line((-2, 0), (0, 0), (2, 2), (6, 2), (8, 0), (10, 0))
    traffic = traffic_of(*[short, long] * 5)
    assert shortest(traffic, (-2, 0), (10, 0))[:, 1].max() < 1
    for _ in range(8):
        add_episode(traffic, np.concatenate([short[:60], short[[60] * 30]]))
    assert shortest(traffic, (-2, 0), (10, 0))[:, 1].max() == pytest.approx(2, abs=0.1)


def test_the_agents_own_states_extend_the_graph():
    traffic = traffic_of(line((0, 0), (3, 0)))
    add_episode(traffic, line((2, 0), (2, 6)))
    assert shortest(traffic, (0, 0), (2, 6))[-1] == pytest.approx((2, 6), abs=0.5)
