"""What scout measures on the prior data: its units, its purposeful episodes, and goals to try."""

import functools
from typing import Any

import numpy as np

from acme_explore.networks.numpy_policy import with_differences
from acme_explore.replay.extras import ExtrasLayout

SLOTS = 16_384  # Weights of steps are passed to the update as a sample of this size.
_CANDIDATES = 3000  # About so many of the prior's states can be goals, or get a probability.
_IGNORED = 1e9  # The standard deviation of a value that the data never changes.
_MOVING = 0.05  # A value that changes less within episodes describes the scene, and no progress.
_SUPPORTING_EPISODES, _UNEXPLAINED = 3, 0.25
_COMPARED_EPISODES, _COMPARED_STEPS, _COMPARED_ACTIONS = 100, 40, 8
_LEAST_AGREEMENT = 0.003
_ARM_ACTIONS = 10  # An arm's few joints say where its gripper is, which must not be blurred.
_FOLLOWING = 0.6  # The share of a joint's variance that its target explains.
_PAIR_SAMPLES, _MOST_PAIRS = 2000, 500
_TOGETHER = 0.4  # The share of the time for which a pair of values must keep together.
_TIGHT = 0.65  # Their difference must then vary less than this share of what chance gives.
_COPY = 0.2  # Values whose difference varies less than this share of their own spread are copies.


def slots_by_weight(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns indices that each appear in proportion to their weight, but for rounding."""
    totals = np.cumsum(weights, dtype=np.float64)
    places = (np.arange(SLOTS) + rng.random()) / SLOTS
    return np.searchsorted(totals, places * totals[-1]).astype(np.int32)


def agreement(states: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """Returns for each episode, from 0 to 1, how far two others act as it does in like states.

    Demonstrations agree with those of their own task, and random play with nothing. A tenth of such
    play among the steps that are cloned halves the clone's success.

    Args:
      states: [episodes, samples, size].
      actions: [episodes, samples, size], that were taken in them.
    """
    sizes = np.square(actions - actions.mean(axis=(0, 1))).sum(axis=2)
    others = np.unique(np.linspace(0, len(states) - 1, _COMPARED_EPISODES).astype(int))
    explained = np.zeros((2 + len(others), len(states)))
    for row, other in zip(explained, others, strict=False):
        nearest = (np.square(states[other]).sum(axis=1) - 2 * states @ states[other].T).argmin(2)
        error = np.square(actions - actions[other, nearest]).sum(axis=2).mean(axis=1)
        # Neither small actions nor large ones may look predictable for their size alone.
        by_chance = np.minimum((sizes + sizes[other, nearest]).mean(axis=1), 2 * sizes.mean())
        row[:] = 1 - error / (by_chance + 1e-9)
        row[other] = 0.0
    second_best = np.sort(explained, axis=0)[-2] + 1e-3
    enough = 0.85 * np.quantile(second_best, 0.9)
    return np.clip((second_best / enough) ** 5, _LEAST_AGREEMENT, 1.0)


def find_differences(own: np.ndarray, others: np.ndarray, count: int) -> dict[str, np.ndarray]:
    """Returns the linear map to `count` differences between values that keep together.

    A gripper's position and an object's are such a pair. Their difference is far smaller than
    either, so a network that sees only standardised values is slow to find it.

    Args:
      own: [N, size] observations.
      others: Observations from as far through other episodes.
    """
    w, b = np.zeros((own.shape[1], count), np.float32), np.zeros(count, np.float32)
    std, covariance = own.std(axis=0), np.atleast_2d(np.cov(own.T, bias=True))
    apart = std[:, None] ** 2 + std**2
    together = apart - 2 * covariance
    # A value that another repeats, as in stacked observations, would only add copies.
    is_copy = np.triu(together < (_COPY * np.minimum.outer(std, std)) ** 2, 1).any(axis=0)
    is_usable = ~is_copy & (std > 1e-5 * np.abs(own).mean(axis=0) + 1e-12)
    first, second = np.nonzero(np.triu(np.outer(is_usable, is_usable), 1))
    likely = np.argsort(together[first, second] / apart[first, second])[:_MOST_PAIRS]
    first, second = first[likely], second[likely]

    spread = np.maximum(std[first], std[second])
    width, middle = _narrowest(own[:, first] - own[:, second])
    by_chance, _ = _narrowest(own[:, first] - others[:, second])
    alone, _ = _narrowest(own)  # Two values that both rest have a steady difference too.
    by_chance = np.minimum(by_chance, np.maximum(alone[first], alone[second]))
    tightness = (width + 0.03 * spread) / (by_chance + 0.03 * spread)
    for column, pair in enumerate(np.argsort(tightness)[: min(count, np.sum(tightness < _TIGHT))]):
        unit = width[pair] + spread[pair] / 8
        w[[first[pair], second[pair]], column] = 1 / unit, -1 / unit
        b[column] = -middle[pair] / unit
    return {"w": w, "b": b}


def hand_joints(observations: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """Returns which observed values each follow one of a hand's many actions.

    A clone would copy those angles into their targets. The smallest bias then adds up over an
    episode, and success swings from one update to the next.
    """
    if actions.shape[1] <= _ARM_ACTIONS:
        return np.zeros(observations.shape[1], bool)
    values, targets = (
        (each - each.mean(axis=0)) / _scales(each, _IGNORED)["std"]
        for each in (observations, actions)
    )
    return np.square(values.T @ targets / len(values)).max(axis=1) > _FOLLOWING


def goal_map(lasts: np.ndarray, moves: np.ndarray) -> np.ndarray | None:
    """Returns the linear map from the scene to where an episode ends, if one explains most of that.

    A reward model would otherwise take the first success's place for every episode's goal.

    Args:
      lasts: [episodes, size], each one's last state.
      moves: [size], whether a value moves. The others are the scene.
    """
    centred = lasts - lasts.mean(axis=0)
    scene, ends = centred * ~moves, centred[:, moves]
    weights, _, rank, _ = np.linalg.lstsq(scene, ends, rcond=1e-3)
    freedom = (len(lasts) - 1 - rank) / len(lasts)  # Enough values fit any few episodes.
    is_shown = np.square(ends - scene @ weights).sum() < _UNEXPLAINED * freedom * (ends**2).sum()
    return weights if is_shown else None


def _narrowest(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the width and the median of each column's narrowest range with a share of it."""
    ordered, count = np.sort(values, axis=0), int(_TOGETHER * len(values))
    widths = ordered[count:] - ordered[:-count]
    starts, columns = widths.argmin(axis=0), np.arange(values.shape[1])
    return widths[starts, columns], ordered[starts + count // 2, columns]


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1)
    return np.maximum(squares - 2 * first @ second.T, 0.0)


def _scales(values: np.ndarray, constant: float) -> dict[str, np.ndarray]:
    mean, std = values.mean(axis=0, dtype=np.float64), values.std(axis=0, dtype=np.float64)
    std = np.where(std > 1e-5 * np.abs(mean) + 1e-12, std, constant)
    return {"mean": mean.astype(np.float32), "std": std.astype(np.float32)}


def _units_of(actions: np.ndarray) -> dict[str, np.ndarray]:
    """Adds the `offset` and the `slope` that `squashed` reads."""
    units = _scales(actions, 0.1)
    mean = units["mean"].clip(-0.99, 0.99)
    slope = np.minimum(2 * units["std"] / (1 - mean**2), 2.0)
    return units | {"offset": np.arctanh(mean), "slope": slope}


class PriorStates:
    """The prior data's units and known rewards, and a sample of its states in episodes' order.

    Attributes:
      units: The `scales` of observations and of `actions`, and the `differences` if any are wanted.
      steps: The steps that lead to the sampled `states`.
      starts: Where each episode begins among them.
      agreement: That of each one's episode.
      goal_map: Set if the scene shows where the episodes end.
      purposeful: Steps of the whole data, sampled by that agreement.
      is_joint: Which of the networks' inputs are a hand's joints.
      gaps: Each one's squared distance from the nearest state that the agent has seen.
    """

    def __init__(
        self, layout: ExtrasLayout, packed: np.ndarray, differences: int, policy: Any = None
    ) -> None:
        self.batch = batch = layout.plain.unpack(packed)
        self.steps_left = packed[:, -1].astype(np.int64)
        scales, actions = _scales(batch.observation, _IGNORED), _units_of(batch.action)
        if policy:  # Its networks were trained in these units, whatever the data is now.
            kept, actions = policy["scales"], policy["actions"]
            # A value that only new data changes stays 0 where it is as it always was.
            std = np.where(kept["std"] == _IGNORED, scales["std"], kept["std"])
            scales = {"mean": kept["mean"], "std": std}
        self.units: dict[str, Any] = {"scales": scales, "actions": actions}
        is_last = self.steps_left == 0
        first_steps = np.flatnonzero(np.roll(is_last, 1))

        # Counted from each episode's end, since that is where a demonstration succeeds.
        steps = np.flatnonzero(self.steps_left % max(1, len(packed) // _CANDIDATES) == 0)
        self.steps = steps[:: max(1, len(steps) // _CANDIDATES)]
        firsts = first_steps[(np.cumsum(is_last) - is_last)[self.steps]]
        firsts, self.starts, episodes = np.unique(firsts, return_index=True, return_inverse=True)
        self._moving: Any = slice(None)
        self.goal_map: np.ndarray | None = None
        ends = self.state(batch.next_observation[self.steps])
        beginnings = self.state(batch.observation[firsts])
        moves = np.abs(ends - beginnings[episodes]).mean(axis=0) > _MOVING
        self._moving = moves if moves.any() else slice(None)
        lasts = ends[np.append(self.starts[1:], len(ends)) - 1]
        self.goal_map = goal_map(lasts, moves)
        self.states = self.state(batch.next_observation[self.steps])
        self.gaps = np.full(len(self.steps), np.inf, np.float32)
        self.visit(self.state(batch.observation[firsts]))

        joints = hand_joints(batch.observation[self.steps], batch.action[self.steps])
        self.is_joint = np.pad(joints, (0, differences))
        by_episode = self._agreement(firsts)
        self.agreement = by_episode[episodes]
        rng = np.random.default_rng(0)  # These are facts of the data, and alike for all seeds.
        next_sampled = np.searchsorted(self.steps[:-1], np.arange(len(packed)))
        self.purposeful = slots_by_weight(self.agreement[next_sampled], rng)
        if differences and policy:
            self.units["differences"] = policy["differences"]
        elif differences:
            chosen = rng.choice(firsts, (2, _PAIR_SAMPLES), p=by_episode / by_episode.sum())
            offsets = rng.random(_PAIR_SAMPLES) * (self.steps_left[chosen] + 1)
            own, others = batch.next_observation[chosen + offsets.astype(int)].astype(np.float64)
            self.units["differences"] = find_differences(own, others, differences)

    def state(self, observation: np.ndarray) -> np.ndarray:
        """Returns the values that move, less the goal if the scene shows one."""
        scales = self.units["scales"]
        values = np.arcsinh((observation - scales["mean"]) / scales["std"])
        state = values[..., self._moving]
        return state if self.goal_map is None else state - values @ self.goal_map

    def travel(self, steps: int) -> np.ndarray:
        """Returns how much each of the networks' inputs usually changes in so many steps."""
        first = np.arange(0, len(self.steps_left), len(self.steps_left) // SLOTS + 1)
        last = first + np.minimum(steps - 1, self.steps_left[first])
        pair = self.batch.observation[first], self.batch.next_observation[last]
        before, after = (with_differences(np, self.units, each) for each in pair)
        return (after - before).std(axis=0) + np.float32(1e-3)

    def visit(self, states: np.ndarray) -> None:
        for block in np.array_split(states, len(states) // 1000 + 1):
            self.gaps = np.minimum(self.gaps, _squared_distances(self.states, block).min(axis=1))

    def unvisited(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Returns observations that the agent has not been near, as goals.

        Each episode offers the state that is farthest from the agent's experience, in units of the
        data's own spacing there, so that a state that only an accident reached is a poor goal. It
        also offers a random one, since the farthest may be out of reach.
        """
        novelty = (self.gaps / self._spacing).astype(np.float64) + 1e-9
        offers = self.starts + [each.argmax() for each in np.split(novelty, self.starts[1:])]
        anywhere = rng.integers(self.starts, np.append(self.starts[1:], len(novelty)))
        offers = np.concatenate([offers, anywhere])
        odds = np.minimum(novelty[offers], np.quantile(novelty[offers], 0.8))
        odds *= self.agreement[offers]
        chosen = rng.choice(offers, count, p=odds / odds.sum())
        return self.batch.next_observation[self.steps[chosen]]

    @functools.cached_property
    def _spacing(self) -> np.ndarray:
        """Each state's squared distance from the few other episodes that come nearest."""
        distances = _squared_distances(self.states, self.states)
        nearest = np.sort(np.minimum.reduceat(distances, self.starts, axis=1), axis=1)
        spacing = nearest[:, min(_SUPPORTING_EPISODES, len(self.starts) - 1)]
        return spacing + np.median(spacing) / 2 + 1e-6

    def _agreement(self, firsts: np.ndarray) -> np.ndarray:
        """Compares the mean of several actions, which has less of their noise."""
        shares = np.linspace(0, 1, _COMPARED_STEPS)
        steps = firsts[:, None] + np.outer(self.steps_left[firsts], shares).astype(int)
        ahead = np.minimum(np.arange(_COMPARED_ACTIONS), self.steps_left[steps, None])
        moves = self.batch.action[steps[..., None] + ahead].mean(axis=2)
        states = self.state(self.batch.observation[steps])
        return agreement(states, moves / self.units["actions"]["std"])
