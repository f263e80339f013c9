"""Finds faults in stored episodes, and says in which rows they are."""

from collections import Counter, defaultdict

import numpy as np

from acme_explore.data.episode import CUT_AT_GAP, Episode, is_success_flag, root
from acme_explore.data.validate.rewards import REWARD_TOLERANCE, SHIFTS, expected_rewards
from acme_explore.envs.task import Task

_LOCATIONS_SHOWN = 3
_RANGE_TOLERANCE = 1e-5
_SAMPLED_STEPS, _SAMPLED_VALUES = 50_000, 2**24  # At most these calibrate the search for jumps.
_USUAL, _MOST = 0.87, 0.97  # Quantiles of each value's change in a step.
_JUMP = 5.0
_STEADY = 2.0
_VELOCITY_CORRELATION = 0.9
_MAX_CORRELATED_VALUES = 1000

_RESET = "The observation jumps inside an episode, as at an unmarked reset"
_TERMINAL_RUN = "Terminal flags come in a run, on consecutive rows"
_TERMINAL_INSIDE = "A terminal flag lies inside an episode, which goes on"
_NO_END_FLAG = "The end flag is missing, so the episode counts as truncated"
_GAP = "Rows are missing, so the episode is cut"
_REFUSED = ", which `train` refuses where it needs the value"
_ONE_STEP = "An episode has one step, and so no transition"
_LAST_REWARD = "The last step holds a reward, which RLDS does not count. Rewards may be a step late"


class Checks:
    """Collects findings from episodes that are added in order.

    Each finding is located by episode, step and row. The row counts actions from the start of the
    data, so it is the row of a flat file.

    Args:
      labels: Whether to check rewards and terminals.
      values: Whether to locate NaN and actions out of range, which conversion finds by itself.
      reframed: Whether settings change the stored units, so that no known reward function applies.
    """

    def __init__(self, task: Task | None, *, labels: bool, values: bool, reframed: bool) -> None:
        self._task, self._labels, self._values, self._reframed = task, labels, values, reframed
        self._counts: Counter[str] = Counter()
        self._locations: dict[str, list[str]] = defaultdict(list)
        self._reward_mismatches: dict[str, Counter[str]] = defaultdict(Counter)
        self._place = 0, 0  # The episode's number, and its first row.
        self._after_terminal = False
        self._jumps: JumpDetector | None = None
        self._unsearched: list[tuple[tuple[int, int], np.ndarray]] = []
        self._steps = 0

    def add(self, episode: Episode, states: np.ndarray | None) -> None:
        """Checks an episode, and searches its [T + 1, size] `states` for jumps if there are any."""
        if states is not None:
            self._unsearched.append((self._place, states))
            self._steps += len(states)
            if self._steps >= min(_SAMPLED_STEPS, _SAMPLED_VALUES // (states.shape[1] or 1)):
                self._search_for_jumps()
        if self._values:
            self._check_values(episode)
        self._check_flags(episode)
        if self._labels and "reward" in episode.columns:
            self._check_rewards(episode)
        self._place = self._place[0] + 1, self._place[1] + episode.rows

    def warnings(self) -> list[str]:
        """Returns a line for each kind of finding, with its first few locations."""
        self._search_for_jumps()
        lines = []
        for finding, count in sorted(self._counts.items(), key=lambda item: item[0] != _RESET):
            if finding not in self._reward_mismatches or finding == self._closest_reward_finding():
                more = f"; and {count - _LOCATIONS_SHOWN:,} more" * (count > _LOCATIONS_SHOWN)
                locations = "; ".join(self._locations[finding])
                lines.append(f"{self._with_shift(finding)}: {locations}{more}.")
        return lines

    def _record(
        self, finding: str, steps: np.ndarray | list[int], place: tuple[int, int] | None = None
    ) -> None:
        if len(steps):
            self._counts[finding] += len(steps)
            locations, (episode, first_row) = self._locations[finding], place or self._place
            for step in steps[: _LOCATIONS_SHOWN - len(locations)]:
                locations.append(f"episode {episode}, step {step} (row {first_row + step})")

    def _search_for_jumps(self) -> None:
        with np.errstate(all="ignore"):
            for place, states in self._unsearched:
                self._jumps = self._jumps or JumpDetector([each for _, each in self._unsearched])
                self._record(_RESET, self._jumps.steps(states), place)
        self._unsearched = []

    def _check_values(self, episode: Episode) -> None:
        for path, column in episode.columns.items():
            real = column if root(path) == "observation" else column[: episode.rows]
            if column.dtype.kind == "f" and not is_success_flag(path):  # A flag may be blank.
                is_read = root(path) in ("observation", "action", "reward")
                finding = f"`{path}` is NaN or infinite" + _REFUSED * is_read
                self._record(finding, _steps_where(~np.isfinite(real)))
        action = episode.columns.get("action")
        if action is None or action.dtype.kind != "f":
            return
        action = action.reshape(episode.steps, -1)[: episode.rows]
        low, high, bounds = np.array(-1.0), np.array(1.0), "[-1, 1], the usual bounds (see --env)"
        if self._task and self._task.spec.action_size == action.shape[1]:
            low, high = np.array(self._task.spec.action_low), np.array(self._task.spec.action_high)
            bounds = f"the bounds of {self._task.settings.env}"
        outside = (action < low - _RANGE_TOLERANCE) | (action > high + _RANGE_TOLERANCE)
        self._record(f"Actions are out of range, beyond {bounds}", _steps_where(outside))

    def _check_flags(self, episode: Episode) -> None:
        if not episode.end_flagged:
            finding = _GAP if episode.metadata.get(CUT_AT_GAP) else _NO_END_FLAG
            self._record(finding, [max(0, episode.rows - 1)])
        if not episode.transitions:
            self._record(_ONE_STEP, [0])
        if self._labels and "discount" in episode.columns and episode.rows:
            terminal = episode.columns["discount"][: episode.rows] == 0
            before = np.append(self._after_terminal, terminal[:-1])
            after = np.append(terminal[1:], True)
            self._record(_TERMINAL_RUN, np.flatnonzero(terminal & before))
            self._record(_TERMINAL_INSIDE, np.flatnonzero(terminal & ~before & ~after))
            self._after_terminal = bool(terminal[-1])

    def _check_rewards(self, episode: Episode) -> None:
        reward = episode.columns["reward"]
        if not episode.ends_unobserved and np.nan_to_num(reward[-1]):
            self._record(_LAST_REWARD, [episode.transitions])
        env = self._task.settings.env if self._task else None
        for name, expected in ({} if self._reframed else expected_rewards(episode, env)).items():
            finding = f"Rewards differ from {name} reward function"
            differs = np.abs(reward[:-1] - expected) > REWARD_TOLERANCE
            self._record(finding, np.flatnonzero(differs))
            mismatches = self._reward_mismatches[finding]
            mismatches["as stored"] += int(differs.sum())
            for when, shift in SHIFTS.items():
                shifted = np.abs(reward[:-1] - np.roll(expected, shift))[1:-1]
                mismatches[when] += int((shifted > REWARD_TOLERANCE).sum())

    def _closest_reward_finding(self) -> str:
        """Returns the finding for the known reward function that best matches the data."""
        mismatches = self._reward_mismatches
        return min(mismatches, key=lambda finding: min(mismatches[finding].values()))

    def _with_shift(self, finding: str) -> str:
        """Returns the finding, and says so if a shift by one step explains the rewards."""
        mismatches = self._reward_mismatches.get(finding)
        for when in SHIFTS:
            if mismatches and mismatches[when] < mismatches["as stored"] / 10:
                return f"{finding}, and are one step {when}"
        return finding


def _steps_where(flags: np.ndarray) -> np.ndarray:
    return np.flatnonzero(flags.any(axis=tuple(range(1, flags.ndim))))


class JumpDetector:
    """Detects jumps in observations, by a heuristic tuned on real robot data.

    A value jumps if it changes by over five times its 97th percentile in a sample. Velocities are
    ignored, since a collision can change them by any amount. A step is reported if a steady value
    with few lesser outliers jumps, if two steady values jump, or if any value jumps while most
    values change unusually. A value is steady if its 97th percentile is at most twice its 87th.
    """

    def __init__(self, sample: list[np.ndarray]) -> None:
        """`sample` holds [T + 1, size] observations for some episodes."""
        largest = np.abs(_finite(np.concatenate(sample))).max(axis=0)
        self._is_angle = np.isclose(largest, np.pi, atol=0.01)
        sample = [states for states in sample if len(states) > 1] or [np.zeros((2, len(largest)))]
        changes = np.concatenate([self._changes(states) for states in sample])
        sizes = np.abs(changes)
        median, usual, self._most = np.quantile(sizes, [0.5, _USUAL, _MOST], 0, method="lower")
        self._moving = median > 0
        successors = np.concatenate([states[1:] for states in sample])
        is_velocity = _is_velocity(successors, changes.clip(-self._most, self._most))
        self._bounds = np.where(self._moving & ~is_velocity, _JUMP * self._most, np.inf)
        self._steady = self._most <= _STEADY * usual
        outliers, jumps = ((sizes > k * self._most).sum(axis=0) for k in (_JUMP / 2, _JUMP))
        self._clear_cut = self._steady & (outliers - jumps <= np.maximum(jumps, 1) / 2)

    def steps(self, states: np.ndarray) -> np.ndarray:
        """Returns the steps after which the [T + 1, size] observations jump."""
        sizes = np.abs(self._changes(states))
        jumps = sizes > self._bounds
        if not jumps.any():
            return np.zeros(0, int)
        unusual = ((sizes > self._most) & self._moving).sum(axis=1)
        return np.flatnonzero(
            (jumps & self._clear_cut).any(axis=1)
            | ((jumps & self._steady).sum(axis=1) >= 2)
            | (jumps.any(axis=1) & (unusual > self._moving.sum() / 2))
        )

    def _changes(self, states: np.ndarray) -> np.ndarray:
        changes = _finite(states[1:] - states[:-1])
        if self._is_angle.any():
            changes[:, self._is_angle] = (changes[:, self._is_angle] + np.pi) % (2 * np.pi) - np.pi
        return changes


def _finite(values: np.ndarray) -> np.ndarray:
    is_finite = np.isfinite(values)
    return values if is_finite.all() else np.where(is_finite, values, 0)


def _is_velocity(values: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Returns [size] flags for the [N, size] values that correlate with another value's change."""
    size = values.shape[1]
    if not 1 < size <= _MAX_CORRELATED_VALUES or len(values) < 2:
        return np.zeros(size, bool)
    correlation = _standardised(_finite(values)).T @ _standardised(changes) / len(values)
    np.fill_diagonal(correlation, 0)
    return (correlation > _VELOCITY_CORRELATION).any(axis=1)


def _standardised(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=0, dtype=np.float64).astype(values.dtype)
    return centred / np.sqrt(np.mean(centred**2, axis=0))
