"""The quantities that explain a run: the size of its reward and bonus, and the possible returns.

The verdicts judge these, and the report draws them.
"""

import collections
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from acme_explore.agents.imitation.config import DiscriminatorSettings
from acme_explore.agents.registry import METHODS
from acme_explore.agents.sac.config import BaseSacSettings
from acme_explore.agents.supe.config import SupeSettings
from acme_explore.agents.supe_counts.config import SupeCountsSettings
from acme_explore.report.metrics import Row

REWARD_KEYS = "reward_min", "reward_max", "terminal_reward_min", "terminal_reward_max"


class Curve(NamedTuple):
    steps: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, points: Sequence[tuple[float, float]]) -> "Curve":
        return cls(*np.array(sorted(points), float).reshape(-1, 2).T)

    @property
    def last(self) -> float | None:
        return float(self.values[-1]) if len(self.values) else None


NO_CURVE = Curve.of([])


class Range(NamedTuple):
    low: float
    high: float


def curves_of(rows: Sequence[Row]) -> dict[tuple[str, str], Curve]:
    """Returns the curve of each number in the rows, by its source and its key."""
    points = collections.defaultdict(list)
    for row in rows:
        for key, value in row.items():
            if isinstance(value, int | float):
                points[row["source"], key].append((row["env_steps"], value))
    return {name: Curve.of(each) for name, each in points.items()}


@dataclasses.dataclass(frozen=True)
class Diagnosis:
    """What one run's files say about its learning.

    Attributes:
      rewards: The values of `REWARD_KEYS` over the whole run, before `reward_shift`.
      prior_bonus, peak_prior_bonus: The mean and the highest bonus of the sampled prior data.
    """

    settings: Mapping[str, Any]
    rows: Sequence[Row]
    rewards: Mapping[str, float] = dataclasses.field(default_factory=dict)
    prior_bonus: Curve = NO_CURVE
    peak_prior_bonus: Curve = NO_CURVE

    @functools.cached_property
    def curves(self) -> dict[tuple[str, str], Curve]:
        return curves_of(self.rows)

    def curve(self, source: str, key: str) -> Curve:
        return self.curves.get((source, key), NO_CURVE)

    @property
    def learns_from_rewards(self) -> bool:
        """Whether the critics learn the task's rewards. Goals, skills and imitation make theirs."""
        return "backup_entropy" in self.settings and not self._is(DiscriminatorSettings)

    @property
    def has_bonus(self) -> bool:
        on_prior = self.settings.get("use_rnd_offline") and self.settings.get("offline_ratio")
        return bool(on_prior or self.settings.get("use_rnd_online") or self._counts_visits)

    @property
    def online_bonus(self) -> Curve:
        """RND's bonus on the newest online transitions, before it trains on them."""
        found = (curve for (_, key), curve in self.curves.items() if key == "rnd_loss")
        steps, errors = next(found, NO_CURVE)
        return Curve(steps, self.settings.get("coeff", 0) * errors)

    @property
    def bonus(self) -> Curve:
        """The mean bonus: on the prior data if that gets one, and otherwise online."""
        on_prior = self.settings.get("use_rnd_offline") or self._counts_visits
        return self.prior_bonus if on_prior and len(self.prior_bonus.steps) else self.online_bonus

    @property
    def reward_size(self) -> float:
        """The gap between a transition's best and worst reward, or its size if it never varies."""
        if self.settings.get("normalize_rewards"):
            return 1.0
        seen = [value + self._shift for value in self.rewards.values()] or [0.0]
        return self._skill_weight * (max(seen) - min(seen) or abs(seen[0]))

    def possible_returns(self, bonus: float = 0.0, *, ends: bool = True) -> Range | None:
        """Returns the range of discounted returns, if each transition also earns `bonus`.

        The range includes 0, where the critics start. Without `ends`, it is for episodes that never
        terminate. It is None if it cannot be known, as for a user's own method.
        """
        settings, rewards = self.settings, self.rewards
        if not (self.learns_from_rewards and self._is(BaseSacSettings) and "reward_min" in rewards):
            return None
        going_on = [self._skill_weight * (rewards[key] + self._shift) for key in REWARD_KEYS[:2]]
        ending = [rewards[key] + self._shift for key in REWARD_KEYS[2:] if ends and key in rewards]
        if settings.get("offline_relabel_type") == "gt":
            if len(set(rewards.values())) == 1:
                return None  # The prior data may hold rewards that the agent has not seen.
            going_on += self.curve("learner", "prior_reward").values.tolist()
        if settings.get("normalize_rewards"):  # A termination may count as -2 for ever.
            going_on, ending = [-1.0, 0.0], [-self._horizon] if ending else []
        scale = settings.get("reward_scale", 1.0)  # SUNRISE's, which spares the entropy term.
        going_on, ending = ([scale * each for each in values] for values in (going_on, ending))
        bonus *= scale
        entropy = [0.0, *self._entropy_terms()]
        low, high = min(going_on) + min(entropy), max(going_on) + max(entropy) + bonus
        return Range(
            self._horizon * min(low, 0) + min([0, *ending]),
            self._horizon * max(high, 0) + max([0, *(reward + bonus for reward in ending)]),
        )

    @property
    def recent_peak_bonus(self) -> float | None:
        """The highest bonus of the run's later half, or None if the run has not measured it."""
        if not self.has_bonus:
            return 0.0
        half, peaks = (self.curve("learner", "env_steps").last or 0) / 2, []
        for steps, values in self.peak_prior_bonus, self.online_bonus:
            peaks += values[max(np.searchsorted(steps, half, "right") - 1, 0) :].tolist()
        return max(peaks, default=None)

    def _entropy_terms(self) -> list[float]:
        if not self.settings["backup_entropy"]:
            return []
        rows = (row for row in self.rows if "entropy" in row and "temperature" in row)
        return [row["entropy"] * row["temperature"] for row in rows]

    @property
    def _horizon(self) -> float:
        """The sum of the discounts. Without discounting, a return ends with its episode."""
        if self.settings["discount"] < 1:
            return 1 / (1 - self.settings["discount"])
        lengths = self.curve("episode", "episode_length").values
        return float(lengths.max() if len(lengths) else self.settings["max_steps"])

    @property
    def _skill_weight(self) -> float:
        """The total weight of a transition's rewards. SUPE sums them, others average."""
        steps = self.settings["skill_horizon"] if self._is(SupeSettings) else 1
        return sum(self.settings.get("discount", 1) ** step for step in range(steps))

    @property
    def _counts_visits(self) -> bool:
        return self._is(SupeCountsSettings)

    @property
    def _shift(self) -> float:
        return self.settings.get("reward_shift", 0.0)

    def _is(self, settings_class: type) -> bool:
        method = METHODS.get(self.settings["method"])
        return method is not None and issubclass(method.settings, settings_class)
