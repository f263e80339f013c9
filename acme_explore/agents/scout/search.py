"""Scout's labels: which states may be successes, and so which steps are worth cloning.

It runs once for each episode, in the reward-model node or in the learner. A step's *probability*
is that of its next state being a success.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.optimize
import scipy.special

from acme_explore.agents.core.spec import ObserverContext
from acme_explore.agents.scout.config import ScoutSettings
from acme_explore.agents.scout.prior_states import PriorStates, slots_by_weight
from acme_explore.networks.numpy_policy import with_differences
from acme_explore.replay.extras import BatchWithExtras, ExtrasLayout
from acme_explore.specs.relative_actions import CORRECTION
from acme_explore.utils.seeds import derive_seed

_MOST_SUCCESSES, _FAILURES, _PRIOR_FAILURES = 300, 1000, 200
_RIDGE, _POWERS = 0.01, 4 * 0.8 ** np.arange(20)
_PLAUSIBLE_SHARE = 0.2  # Of the episodes, after one success. It falls with their fourth root.
_MOST_PLAUSIBLE = 0.6  # Of the episodes that agree with others.
_PLAIN_EPISODES = 3  # These have no goal, which is enough if most of the data does the task.
_GOALS, _UPDATES_FOR_A_SUCCESS = 64, 1500
_FADING = 0.8  # What each of the agent's successes leaves of the critics' predicted rewards.
_OWN_SHARE, _MOST_OWN_WEIGHT = 0.5, 5.0
_TIMED_SUCCESSES, _PATIENCE = 5, 1.3
_CORRECTION_BOUND = 2.0  # In standard deviations of the prior's actions.
_BASE_EPISODES, _SMALL_SHARE = 5, 0.15
_SHARE_STEP, _TOLERANCE = 0.08, 0.3


class Labels(NamedTuple):
    """What the update reads.

    Attributes:
      slots: Steps that are sampled by their weight. Those of the online buffer follow the prior's.
      purposeful: Steps of the prior data from which the clone learns to reach later states.
      effective_steps: How many equally weighted steps would be worth as much.
      probability: The critics' reward for each step of the prior data.
      threshold: A higher online reward is a success.
      usual_reward: That of a step that neither succeeds nor is penalised.
      has_success: Whether any success is known.
      first_updates: The clone's updates for data that it has not seen.
      extra_updates: Those, and more once the search has found a success.
      units: Those of `PriorStates`, as is `is_joint`.
      travel: How much each input usually changes in `open_loop_steps`.
    """

    slots: Any
    purposeful: Any
    effective_steps: Any
    probability: Any
    threshold: Any
    usual_reward: Any
    has_success: Any
    first_updates: Any
    extra_updates: Any
    units: Any
    is_joint: Any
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


def sharpened(
    log_probability: np.ndarray, starts: np.ndarray, least_episodes: float, agreement: Any = 1.0
) -> np.ndarray:
    """Returns a power of the probabilities, relative to the highest, that keeps enough episodes.

    A model of few successes is sure of few of them, and often wrongly. A clone of those alone would
    never succeed again, and so never correct it. Each state's `agreement` is a factor at any power.
    """
    for power in _POWERS:
        probability = agreement * np.exp(power * (log_probability - log_probability.max()))
        if effective_count(np.maximum.reduceat(probability, starts)) >= least_episodes:
            break
    return probability / probability.max()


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
        packed = np.asarray(context.prior.packed)
        self._prior = prior = PriorStates(layout, packed, settings.differences, context.policy)
        self._known = np.flatnonzero(~np.isnan(prior.batch.reward))  # The steps with labels.
        self._travel = prior.travel(settings.open_loop_steps)
        self._added = 0
        self._first_rewards: list[float] = []
        self._lengths_of_successes: list[int] = []
        self._rewards = np.zeros(context.buffer_size, np.float32)  # By slot, as are the next two.
        self._states = np.zeros((context.buffer_size, prior.states.shape[1]), np.float32)
        self._steps_left = np.zeros(context.buffer_size, np.int64)
        self._labels: Labels | None = None
        self._is_searching, self._was_found = not self._has_success(), False
        self._share = Share() if settings.base_policy else None
        self._goals: np.ndarray | None = None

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
        self._was_found = not self._is_searching
        if len(self._first_rewards) >= _PLAIN_EPISODES and not self._share:
            self._goals = self._prior.unvisited(_GOALS, self._rng("goals"))

    def for_samplers(self) -> dict[str, Any]:
        self._labels = self._labels or self._label()
        return self._labels._asdict()

    def for_actors(self) -> dict[str, Any]:
        weights = dict(self._prior.units)
        weights["search"] = {"patience": np.int32(patience(self._lengths_of_successes))}
        if self._is_searching and self._goals is not None:
            weights["search"]["goals"] = with_differences(np, weights, self._goals)
        if self._share:
            bound = _CORRECTION_BOUND * weights["actions"]["std"]
            weights[CORRECTION] = {"share": np.float32(self._share.value), "bound": bound}
        return weights

    def metrics(self) -> dict[str, float]:
        metrics = {"cloned_steps": float(self.for_samplers()["effective_steps"])}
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
        probability[prior.steps] = self._predict(is_success) if has_success else prior.agreement
        probability[self._known] = is_success[: len(self._known)]

        weights = discounted_best(probability, prior.steps_left, discount)
        # Over many steps a small probability adds up, so that a near miss would be worth a success.
        faded = probability * _FADING ** len(self._lengths_of_successes)
        probability = np.where(np.isnan(prior.batch.reward), faded, probability)
        won = is_success[len(self._known) :].astype(np.float32)
        own = discounted_best(won, self._steps_left[: len(won)], discount)
        if own.any():  # The agent's first successes are few, and are the only ones that are sure.
            own = own * np.clip(_OWN_SHARE * weights.sum() / own.sum(), 1.0, _MOST_OWN_WEIGHT)
        weights = np.concatenate([weights, own], dtype=np.float64)
        weights = weights if weights.any() else np.ones_like(weights)

        first = self._settings.clone_steps or np.clip(len(probability) // 10, 3000, 10_000)
        return Labels(
            slots=slots_by_weight(weights, self._rng("slots")),
            purposeful=prior.purposeful,
            effective_steps=np.float32(effective_count(weights)),
            probability=probability,
            threshold=np.float32(threshold),
            usual_reward=np.float32(np.median(self._first_rewards or [0.0])),
            has_success=np.bool_(has_success),
            first_updates=np.int32(first),
            extra_updates=np.int32(first + self._was_found * min(first, _UPDATES_FOR_A_SUCCESS)),
            units=prior.units,
            is_joint=prior.is_joint,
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
        least = _MOST_PLAUSIBLE * effective_count(prior.agreement[prior.starts])
        if prior.goal_map is None:  # Otherwise most episodes end at a goal of their own.
            least = min(least, _PLAUSIBLE_SHARE * len(prior.starts) / wins**0.25)
        return sharpened(log_probability, prior.starts, least, prior.agreement)
