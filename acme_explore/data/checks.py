"""The checks of `data inspect`, which find faults that would not stop a run."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from acme_explore.data.episode import Episode, is_success_flag, root
from acme_explore.data.episode_adapter import state_vectors
from acme_explore.data.jumps import JumpDetector
from acme_explore.data.known_rewards import expected_rewards
from acme_explore.envs.task import Task

_LOCATIONS_SHOWN = 3
_RANGE_TOLERANCE = 1e-5
_REWARD_TOLERANCE = 1e-3
_SHIFTS = {"late": 1, "early": -1}

_JUMP = "The observation jumps inside an episode, as at an unmarked reset"
_TERMINAL_RUN = "Terminal flags come in a run, on consecutive rows"
_TERMINAL_INSIDE = "A terminal flag lies inside an episode, which goes on"
_NO_END_FLAG = "The end flag is missing, so the episode counts as truncated"
_ONE_STEP = "An episode has one step, and so no transition"
_LAST_REWARD = "The last step holds a reward, which RLDS does not count. Rewards may be a step late"


class Checks:
    """Collects findings from episodes that are added in order.

    Each finding is located by episode, step and row. The row counts actions from the start of the
    data, so it is the row of a flat file. `sample` calibrates the search for jumps.
    """

    def __init__(
        self, sample: Iterable[Episode], task: Task | None, *, reframed: bool, find_jumps: bool
    ) -> None:
        self._jumps = JumpDetector(list(map(state_vectors, sample))) if find_jumps else None
        self._task, self._reframed = task, reframed
        self._counts: Counter[str] = Counter()
        self._locations: dict[str, list[str]] = defaultdict(list)
        self._reward_mismatches: dict[str, Counter[str]] = defaultdict(Counter)
        self._episode = self._first_row = 0
        self._after_terminal = False

    def add(self, episode: Episode) -> None:
        if self._jumps:
            self._record(_JUMP, self._jumps.steps(state_vectors(episode)))
        self._check_values(episode)
        self._check_flags(episode)
        if "reward" in episode.columns:
            self._check_rewards(episode)
        self._episode += 1
        self._first_row += episode.rows

    def warnings(self) -> list[str]:
        """Returns a line for each kind of finding, with its first few locations."""
        lines = []
        for finding, count in self._counts.items():
            if finding not in self._reward_mismatches or finding == self._closest_reward_finding():
                more = f"; and {count - _LOCATIONS_SHOWN:,} more" * (count > _LOCATIONS_SHOWN)
                locations = "; ".join(self._locations[finding])
                lines.append(f"{self._with_shift(finding)}: {locations}{more}.")
        return lines

    def _record(self, finding: str, steps: np.ndarray | list[int]) -> None:
        if len(steps):
            self._counts[finding] += len(steps)
            locations = self._locations[finding]
            for step in steps[: _LOCATIONS_SHOWN - len(locations)]:
                row = self._first_row + step
                locations.append(f"episode {self._episode}, step {step} (row {row})")

    def _check_values(self, episode: Episode) -> None:
        for path, column in episode.columns.items():
            real = column if root(path) == "observation" else column[: episode.rows]
            if column.dtype.kind == "f" and not is_success_flag(path):  # A flag may be blank.
                self._record(f"`{path}` is NaN or infinite", _steps_where(~np.isfinite(real)))
        action = episode.columns.get("action")
        if action is None or action.dtype.kind != "f":
            return
        action = action.reshape(episode.steps, -1)[: episode.rows]
        low, high, bounds = np.array(-1.0), np.array(1.0), "[-1, 1], the usual bounds (see --env)"
        if self._task and self._task.spec.action_size == action.shape[1]:
            low, high = np.array(self._task.spec.action_low), np.array(self._task.spec.action_high)
            bounds = f"the bounds of {self._task.settings.env}, and would be clipped"
        outside = (action < low - _RANGE_TOLERANCE) | (action > high + _RANGE_TOLERANCE)
        self._record(f"Actions are out of range, beyond {bounds}", _steps_where(outside))

    def _check_flags(self, episode: Episode) -> None:
        if not episode.end_flagged:
            self._record(_NO_END_FLAG, [max(0, episode.rows - 1)])
        if not episode.transitions:
            self._record(_ONE_STEP, [0])
        if "discount" in episode.columns and episode.rows:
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
        for name, expected in expected_rewards(episode, env, reframed=self._reframed).items():
            finding = f"Rewards differ from {name} reward function"
            differs = np.abs(reward[:-1] - expected) > _REWARD_TOLERANCE
            self._record(finding, np.flatnonzero(differs))
            mismatches = self._reward_mismatches[finding]
            mismatches["as stored"] += int(differs.sum())
            for when, shift in _SHIFTS.items():
                shifted = np.abs(reward[:-1] - np.roll(expected, shift))[1:-1]
                mismatches[when] += int((shifted > _REWARD_TOLERANCE).sum())

    def _closest_reward_finding(self) -> str:
        """Returns the finding for the known reward function that best matches the data."""
        mismatches = self._reward_mismatches
        return min(mismatches, key=lambda finding: min(mismatches[finding].values()))

    def _with_shift(self, finding: str) -> str:
        """Returns the finding, and says so if a shift by one step explains the rewards."""
        mismatches = self._reward_mismatches.get(finding)
        for when in _SHIFTS:
            if mismatches and mismatches[when] < mismatches["as stored"] / 10:
                return f"{finding}, and are one step {when}"
        return finding


def _steps_where(flags: np.ndarray) -> np.ndarray:
    return np.flatnonzero(flags.any(axis=tuple(range(1, flags.ndim))))
