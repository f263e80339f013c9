"""Scout's labels: which states may be successes, and so which steps are worth cloning.

It runs on the learner's host, once for each episode. A step's *probability* is that of its next
state being a success.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
import scipy.optimize
import scipy.special

from acme_explore.agents.core.spec import ObserverContext
from acme_explore.agents.scout.config import ScoutSettings
from acme_explore.networks.numpy_policy import standardized
from acme_explore.replay.extras import BatchWithExtras, ExtrasLayout
from acme_explore.specs.relative_actions import CORRECTION
from acme_explore.utils.seeds import derive_seed

_CANDIDATES = 3000  # About so many of the prior's states can be targets, or get a probability.
_SLOTS = 16_384  # The steps to clone are passed on as a sample of this size.
_IGNORED = 1e9  # The standard deviation of a value that the data never changes.
_MOVING = 0.05  # A value that changes less within episodes describes the scene, and no progress.
_SUPPORTING_EPISODES, _TARGET_SHARE = 3, 0.15
_MOST_SUCCESSES, _FAILURES, _PRIOR_FAILURES = 300, 1000, 200
_RIDGE, _POWERS = 0.01, 4 * 0.8 ** np.arange(20)
_PLAUSIBLE_SHARE = 0.3  # Of the episodes, after one success. It falls with their fourth root.
_PLAIN_EPISODES = 3  # These clone all the data, which is enough if most of it does the task.
_UPDATES_PER_TARGET = 1500
_OWN_SHARE, _MOST_OWN_WEIGHT = 0.5, 5.0
_TIMED_SUCCESSES, _PATIENCE = 5, 1.3
_CORRECTION_BOUND = 2.0  # In standard deviations of the prior's actions.
_BASE_EPISODES, _SMALL_SHARE = 5, 0.15
_SHARE_STEP, _TOLERANCE = 0.08, 0.3


class Labels(NamedTuple):
    """What the update reads.

    Attributes:
      slots: Steps that are sampled by their weight. Those of the online buffer follow the prior's.
      effective_steps: How many equally weighted steps would be worth as much.
      probability: For each step of the prior data.
      threshold: A higher online reward is a success.
      usual_reward: That of a step that neither succeeds nor is penalised.
      has_success: Whether any success is known.
      first_updates: The clone's updates for data that it has not seen.
      extra_updates: Those, and all that it has been owed since for new targets.
      scales, actions: The `mean` and `std` of the prior's observations, and of its actions.
      travel: How much each standardised value usually changes in `open_loop_steps`.
    """

    slots: Any
    effective_steps: Any
    probability: Any
    threshold: Any
    usual_reward: Any
    has_success: Any
    first_updates: Any
    extra_updates: Any
    scales: Any
    actions: Any
    travel: Any


def discounted_best(probability: np.ndarray, steps_left: np.ndarray, discount: float) -> np.ndarray:
    """Returns for each step the highest discounted probability from there to its episode's end."""
    best, span = probability, 1
    while span <= steps_left.max(initial=0):
        best = np.maximum(best, np.roll(best, -span) * (steps_left >= span) * discount**span)
        span *= 2
    return best


def success_threshold(first_rewards: np.ndarray, rewards: np.ndarray) -> float:
    """Returns the reward midway between the usual one of a first step and the highest."""
    if not len(first_rewards):
        return np.inf
    return float(np.median(first_rewards) + rewards.max()) / 2


def fit_reward_model(successes: np.ndarray, failures: np.ndarray) -> np.ndarray:
    """Returns the weights of a logistic model of `_features`, with both classes weighted alike."""
    features = _features(np.concatenate([successes, failures]))
    is_success = np.arange(len(features)) < len(successes)
    shares = np.where(is_success, 0.5 / len(successes), 0.5 / len(failures))
    ridge = np.append(np.full(features.shape[1] - 1, _RIDGE / np.sqrt(len(successes))), 0.0)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = features @ weights
        value = shares @ (np.logaddexp(0, logits) - is_success * logits) + ridge @ weights**2 / 2
        errors = shares * (scipy.special.expit(logits) - is_success)
        return value, errors @ features + ridge * weights

    start, options = np.zeros(features.shape[1]), {"maxiter": 60}
    return scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x


def sharpened(log_probability: np.ndarray, starts: np.ndarray, least_episodes: float) -> np.ndarray:
    """Returns a power of the probabilities, relative to the highest, that keeps enough episodes.

    A model of few successes is sure of few of them, and often wrongly. A clone of those alone would
    never succeed again, and so never correct it.
    """
    for power in _POWERS:
        probability = np.exp(power * (log_probability - log_probability.max()))
        if effective_count(np.maximum.reduceat(probability, starts)) >= least_episodes:
            break
    return probability


def patience(lengths_of_successes: list[int]) -> int:
    """Returns the steps after which an episode is unlikely to succeed, or 0 if that is unknown."""
    if len(lengths_of_successes) < _TIMED_SUCCESSES:
        return 0
    return round(_PATIENCE * float(np.quantile(lengths_of_successes, 0.8)))


def effective_count(weights: np.ndarray) -> float:
    """Returns how many equal weights would give a mean of the same variance."""
    return float(weights.sum() ** 2 / (weights @ weights))


def _features(states: np.ndarray) -> np.ndarray:
    """With the squares, a success can be a region, and not only one side of a plane."""
    return np.column_stack([states, (states**2 - 0.7) / 2, np.ones(len(states))])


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


class _PriorStates:
    """The prior data's units and known rewards, and a sample of its states in episodes' order.

    Attributes:
      steps: The steps that lead to the sampled `states`.
      starts: Where each episode begins among them.
      gaps: Each one's squared distance from the nearest state that the agent has seen.
    """

    def __init__(self, layout: ExtrasLayout, packed: np.ndarray, policy: Any = None) -> None:
        self.batch = batch = layout.plain.unpack(packed)
        self.steps_left = packed[:, -1].astype(np.int64)
        self.scales, self.actions = _scales(batch.observation, _IGNORED), _units_of(batch.action)
        if policy:  # Its networks were trained in these units, whatever the data is now.
            kept, self.actions = policy["scales"], policy["actions"]
            # A value that only new data changes stays 0 where it is as it always was.
            std = np.where(kept["std"] == _IGNORED, self.scales["std"], kept["std"])
            self.scales = {"mean": kept["mean"], "std": std}
        is_last = self.steps_left == 0
        self.first_steps = np.flatnonzero(np.roll(is_last, 1))

        # Counted from each episode's end, since that is where a demonstration succeeds.
        steps = np.flatnonzero(self.steps_left % max(1, len(packed) // _CANDIDATES) == 0)
        self.steps = steps[:: max(1, len(steps) // _CANDIDATES)]
        episodes = (np.cumsum(is_last) - is_last)[self.steps]
        self.starts = np.flatnonzero(np.diff(episodes, prepend=-1))
        self._moving: Any = slice(None)
        ends = self.state(batch.next_observation[self.steps])
        beginnings = self.state(batch.observation[self.first_steps[episodes]])
        moves = np.abs(ends - beginnings).mean(axis=0) > _MOVING
        self._moving = moves if moves.any() else slice(None)
        self.states = ends[:, self._moving]
        self.gaps = np.full(len(self.steps), np.inf, np.float32)
        self.visit(beginnings[self.starts][:, self._moving])

    def state(self, observation: np.ndarray) -> np.ndarray:
        standard = (observation - self.scales["mean"]) / self.scales["std"]
        return np.arcsinh(standard[:, self._moving])

    def travel(self, steps: int) -> np.ndarray:
        first = np.arange(0, len(self.steps_left), len(self.steps_left) // _SLOTS + 1)
        last = first + np.minimum(steps - 1, self.steps_left[first])
        pair = self.batch.observation[first], self.batch.next_observation[last]
        before, after = (standardized(np, self.scales, each) for each in pair)
        return (after - before).std(axis=0) + np.float32(1e-3)

    def visit(self, states: np.ndarray) -> None:
        for block in np.array_split(states, len(states) // 1000 + 1):
            self.gaps = np.minimum(self.gaps, _squared_distances(self.states, block).min(axis=1))

    def around_a_target(self, rng: np.random.Generator) -> np.ndarray:
        """Returns probabilities that are high near one state, in all the episodes that pass it.

        Each episode offers the state that is farthest from the agent's experience, in units of the
        data's own spacing there. A state that only an accident reached is thus a poor target.
        """
        novelty = self.gaps / self._spacing + 1e-9
        by_episode = np.split(novelty, self.starts[1:])
        offers = self.starts + [each.argmax() for each in by_episode]
        odds = np.minimum(novelty[offers], np.quantile(novelty[offers], 0.8)).astype(np.float64)
        target = rng.choice(offers, p=odds / odds.sum())
        distances = np.square(self.states - self.states[target]).sum(axis=1)
        nearest = np.sort(np.minimum.reduceat(distances, self.starts))
        width = nearest[min(max(2, int(_TARGET_SHARE * len(nearest))), len(nearest) - 1)]
        is_new = np.minimum(1.0, 2 * (self.gaps + 1e-9) / (self.gaps[target] + 1e-9))
        return np.exp(-0.7 * np.minimum(distances / (width + 1e-9), 100) ** 2) * is_new

    @functools.cached_property
    def _spacing(self) -> np.ndarray:
        """Each state's squared distance from the few other episodes that come nearest."""
        distances = _squared_distances(self.states, self.states)
        nearest = np.sort(np.minimum.reduceat(distances, self.starts, axis=1), axis=1)
        spacing = nearest[:, min(_SUPPORTING_EPISODES, len(self.starts) - 1)]
        return spacing + np.median(spacing) / 2 + 1e-6


class Share:
    """How far an action goes from the base policy's towards scout's own, from 0 to 1.

    It rises while episodes succeed nearly as often as the base's do, and falls otherwise. Episodes
    with a small share measure the base, so a lucky first estimate is put right.
    """

    def __init__(self) -> None:
        self.value, self._base_episodes, self._base_successes = 0.0, 0, 0

    def observe(self, success: bool) -> None:
        if self.value < _SMALL_SHARE:
            self._base_episodes += 1
            self._base_successes += success
        if self._base_episodes >= _BASE_EPISODES:
            failure_rate = 1 - self._base_successes / self._base_episodes
            gain = (1 + _TOLERANCE) * failure_rate - (not success)
            self.value = float(np.clip(self.value + _SHARE_STEP * gain, 0.0, 1.0))


class Search:
    """An `EpisodeObserver` that labels the prior data, and weighs every step for the clone.

    Its results depend only on the seed and the episodes so far, so a resumed run repeats them.
    """

    def __init__(
        self, settings: ScoutSettings, layout: ExtrasLayout, context: ObserverContext
    ) -> None:
        assert context.prior
        self._settings, self._seed = settings, context.seed
        self._prior = prior = _PriorStates(layout, np.asarray(context.prior.packed), context.policy)
        self._known = np.flatnonzero(~np.isnan(prior.batch.reward))  # The steps with labels.
        self._travel = prior.travel(settings.open_loop_steps)
        self._added, self._targets = 0, 0
        self._first_rewards: list[float] = []
        self._lengths_of_successes: list[int] = []
        self._rewards = np.zeros(context.buffer_size, np.float32)  # By slot, as are the next two.
        self._states = np.zeros((context.buffer_size, prior.states.shape[1]), np.float32)
        self._steps_left = np.zeros(context.buffer_size, np.int64)
        self._labels: Labels | None = None
        self._is_searching = not self._has_success()
        self._share = Share() if settings.base_policy else None
        self._target = np.ones(len(prior.steps))

    def observe(self, episode: BatchWithExtras) -> None:
        batch, length = episode.batch, len(episode.batch.reward)
        slots = (self._added + np.arange(length)) % len(self._rewards)
        states = self._prior.state(batch.next_observation)
        self._states[slots], self._rewards[slots] = states, batch.reward
        self._steps_left[slots] = np.arange(length)[::-1]
        self._added, self._labels = self._added + length, None
        self._first_rewards.append(float(batch.reward[0]))
        if is_success := bool(batch.reward.max() > self._threshold()):
            self._lengths_of_successes.append(length)
        if self._share:  # The extras then mark an operator's steps.
            self._share.observe(is_success and not episode.extras.any())
        if not self._is_searching:
            return
        self._prior.visit(states)
        self._is_searching = not self._has_success()
        searched = len(self._first_rewards) - _PLAIN_EPISODES
        is_due = searched >= 0 and searched % self._settings.search_episodes == 0
        if self._is_searching and is_due:
            self._target = self._prior.around_a_target(self._rng("target"))
        self._targets += is_due or not self._is_searching

    def for_samplers(self) -> Labels:
        self._labels = self._labels or self._label()
        return self._labels

    def for_actors(self) -> dict[str, Any]:
        weights: dict[str, Any] = {"scales": self._prior.scales, "actions": self._prior.actions}
        weights["search"] = {"patience": np.int32(patience(self._lengths_of_successes))}
        if self._share:
            bound = _CORRECTION_BOUND * self._prior.actions["std"]
            weights[CORRECTION] = {"share": np.float32(self._share.value), "bound": bound}
        return weights

    def metrics(self) -> dict[str, float]:
        metrics = {"cloned_steps": float(self.for_samplers().effective_steps)}
        return metrics | ({"correction_share": self._share.value} if self._share else {})

    def embeddings(self) -> dict[str, np.ndarray]:
        return {}

    def _rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(derive_seed(self._seed, purpose, self._added))

    def _all_rewards(self) -> np.ndarray:
        return np.concatenate([self._prior.batch.reward[self._known], self._rewards[: self._added]])

    def _threshold(self) -> float:
        # Before the agent has taken a step, the lowest known reward stands for a first step's.
        known = self._prior.batch.reward[self._known]
        usual = np.array(self._first_rewards or ([known.min()] if len(known) else []))
        return success_threshold(usual, self._all_rewards())

    def _has_success(self) -> bool:
        return bool((self._all_rewards() > self._threshold()).any())

    def _label(self) -> Labels:
        prior, threshold, discount = self._prior, self._threshold(), self._settings.discount
        is_success, has_success = self._all_rewards() > threshold, self._has_success()
        probability = np.zeros(len(prior.steps_left), np.float32)
        probability[prior.steps] = self._predict(is_success) if has_success else self._target
        probability[self._known] = is_success[: len(self._known)]

        weights = discounted_best(probability, prior.steps_left, discount)
        won = is_success[len(self._known) :].astype(np.float32)
        own = discounted_best(won, self._steps_left[: len(won)], discount)
        if own.any():  # The agent's first successes are few, and are the only ones that are sure.
            own = own * np.clip(_OWN_SHARE * weights.sum() / own.sum(), 1.0, _MOST_OWN_WEIGHT)
        weights = np.concatenate([weights, own], dtype=np.float64)
        weights = weights if weights.any() else np.ones_like(weights)
        places = (np.arange(_SLOTS) + self._rng("slots").random()) / _SLOTS
        totals = np.cumsum(weights)

        first = self._settings.clone_steps or np.clip(len(probability) // 10, 3000, 10_000)
        return Labels(
            slots=np.searchsorted(totals, places * totals[-1]).astype(np.int32),
            effective_steps=np.float32(effective_count(weights)),
            probability=probability,
            threshold=np.float32(threshold),
            usual_reward=np.float32(np.median(self._first_rewards or [0.0])),
            has_success=np.bool_(has_success),
            first_updates=np.int32(first),
            extra_updates=np.int32(first + self._targets * min(first, _UPDATES_PER_TARGET)),
            scales=prior.scales,
            actions=prior.actions,
            travel=self._travel,
        )

    def _predict(self, is_success: np.ndarray) -> np.ndarray:
        """Returns the sampled states' probabilities."""
        prior, known, rng = self._prior, self._known, self._rng("reward model")

        def sample(numbers: np.ndarray, most: int) -> np.ndarray:
            numbers = rng.permutation(numbers)[:most]
            stored, own = known[numbers[numbers < len(known)]], numbers[numbers >= len(known)]
            states = prior.state(prior.batch.next_observation[stored])
            return np.concatenate([states, self._states[own - len(known)]])

        # Most of the data is no success, and it covers places where the agent has never failed.
        elsewhere = rng.choice(prior.states, _PRIOR_FAILURES)
        failures = np.concatenate([sample(np.flatnonzero(~is_success), _FAILURES), elsewhere])
        weights = fit_reward_model(sample(np.flatnonzero(is_success), _MOST_SUCCESSES), failures)
        log_probability = scipy.special.log_expit(_features(prior.states) @ weights)
        steps_left = np.concatenate([prior.steps_left[known], self._steps_left[: self._added]])
        wins = len(np.unique((np.arange(len(is_success)) + steps_left)[is_success]))
        least = _PLAUSIBLE_SHARE * len(prior.starts) / wins**0.25
        return sharpened(log_probability, prior.starts, least)
