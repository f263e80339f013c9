"""`Validator`: converts a source for a task, mends what is certain, and notes the other faults."""

import collections
import dataclasses
import functools
import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from acme_explore.config.settings import PriorSettings
from acme_explore.data.adapt.cameras import Encode
from acme_explore.data.adapt.filters import selected
from acme_explore.data.adapt.labels import with_known_labels
from acme_explore.data.adapt.order import Layout
from acme_explore.data.adapt.task_adapter import TaskAdapter
from acme_explore.data.adapt.thinning import rate_refusal, thinned
from acme_explore.data.episode import Episode, pad_last_step
from acme_explore.data.source import OnProgress, Source, no_progress
from acme_explore.data.validate import rewards
from acme_explore.data.validate.checks import Checks
from acme_explore.data.validate.ranges import Ranges, Summary, states_in
from acme_explore.envs.spaces import state_sizes
from acme_explore.envs.task import Task
from acme_explore.errors import InputError, printable

_REALIGNED = "The rewards are those of the known reward function, a step off. They are moved back"
_LAST_KEPT = (
    "The last row pays for the episode's outcome, and has no next observation. It is kept as a "
    "terminal"
)


class Findings(NamedTuple):
    """What conversion found in one source. It is kept in the cache, beside the converted data.

    Attributes:
      refusals: The faults for which a new run is refused.
      names: The names of the values of the `observation` and the `action`, as they are trained on.
      straying: See `Ranges`.
      is_mended: Whether the converted data differs from a plain reading of the source.
    """

    refusals: list[str]
    warnings: list[str]
    rate_hz: float | None
    names: Mapping[str, Sequence[str]]
    states: Summary
    straying: np.ndarray
    is_mended: bool

    @classmethod
    def from_json(cls, content: str) -> "Findings | None":
        if (values := json.loads(content)) is None:
            return None
        found = cls(*values)
        steps, *arrays = found.states
        states = Summary(steps, *map(np.array, arrays))
        return found._replace(states=states, straying=np.array(found.straying))


class Use(NamedTuple):
    """What a method takes from a source. The fields name its shard in the cache.

    Attributes:
      labeled: Whether to keep every reward and terminal. Otherwise only those that the settings
        ask for are kept, so that no node ever receives the others.
      unread: Entries of the observations to replace with zeros.
      actions: Whether to keep the actions.
      zero_rewards: Whether the task says that this source's true rewards are all zero.
    """

    labeled: bool = False
    unread: tuple[str, ...] = ()
    actions: bool = True
    zero_rewards: bool = False


class Validator:
    """Converts a source for a task, and checks and mends it on the way.

    Args:
      stops_early: Whether to raise a refusal as soon as it is known, before a long conversion.
    """

    def __init__(
        self,
        source: Source,
        settings: PriorSettings,
        task: Task,
        use: Use,
        *,
        stops_early: bool = False,
    ) -> None:
        # With repeated actions a reward is a sum over simulator steps, which were not recorded.
        knows_labels = use.labeled and task.settings.action_repeat == 1
        self._true_labels = task.task_info.labels if knows_labels else None
        self._stored_labels = (use.labeled or settings.has_labels) and not self._true_labels
        if task.spec.cameras and source.streamed:
            source = source.streamed()
        source = thinned(source, task.settings, settings, use.actions and settings.prior_actions)
        self._source, self._settings, self._task = source, settings, task
        self._use, self._stops_early = use, stops_early
        # What this package has just made in the task itself has nothing to check.
        self._is_checked = source.format not in ("generated", "run")
        is_asked_for = settings.prior_labels == "rewards" or not settings.has_labels
        self._reads_rewards = self._stored_labels and is_asked_for and settings.prior_rewards
        self._reframed = bool(settings.prior_frame or settings.prior_action_range)
        self._checks = Checks(
            task, labels=self._reads_rewards, values=False, reframed=self._reframed
        )
        self._mended: dict[str, set[int]] = collections.defaultdict(set)
        images = set(Layout.of_task(task, "observation").images)
        self._has_flat_images = images & state_sizes(task.spec).keys()
        self.ranges = Ranges(task)

    def episodes(
        self, on_progress: OnProgress = no_progress, encode: Encode | None = None
    ) -> Iterator[Episode]:
        """Yields the selected episodes, with at least one transition each and unclipped actions.

        Without `encode`, the features of any cameras are zeros.
        """
        source, settings = self._source, self._settings
        if self._stops_early:
            refuse(source.name, source.damage)
            if self._task.spec.cameras and (
                wrong := rate_refusal(source.rate_hz, self._task.settings)
            ):
                refuse(source.name, [wrong])
        if self._reads_rewards and self._is_checked:
            source = dataclasses.replace(source, read=self._read_mended)
        if settings.has_labels:
            source = with_known_labels(source, settings)
        use = self._use
        self._adapter = adapter = TaskAdapter(
            source, settings, self._task, self._stored_labels, use.unread, use.actions, encode
        )
        rng, any_left = np.random.default_rng(settings.prior_seed), False
        for episode in selected(source, settings, self._adapt, adapter.unused, on_progress):
            episode = self._with_labels(episode, rng)
            if self._use.zero_rewards:
                episode = episode.replacing(
                    "reward", {"": np.zeros_like(episode.columns["reward"])}
                )
            if episode.transitions:
                any_left = True
                actions = episode.columns["action"][:-1] if self._use.actions else None
                self.ranges.add(episode.columns["observation"], actions)
                yield episode
        adapter.check_inside_maze()
        if not any_left:
            raise InputError(f"{source.name} holds no transitions: no episode has two steps.")

    def findings(self) -> Findings | None:
        """Returns what `episodes` found, or None for data that needs no checks."""
        if not self._is_checked:
            return None
        source, orders = self._source, self._adapter.orders.values()
        refusals = [*source.damage, *(line for order in orders for line in order.refusals)]
        if self._settings.prior_action_range is None:
            refusals += self.ranges.clipping()
        warnings = [
            *self._checks.warnings(),
            *source.warnings,
            *(f"{mend} in {len(found):,} episodes." for mend, found in self._mended.items()),
            *(line for order in orders for line in order.warnings),
            *(self._adapter.cameras.warnings if self._adapter.cameras else ()),
            *self.ranges.action_warnings(),
        ]
        return Findings(
            refusals,
            warnings,
            source.rate_hz,
            self._adapter.value_names,
            self.ranges.states.summary(),
            self.ranges.straying,
            bool(self._mended) or any(order.is_changed for order in orders),
        )

    def run(self, on_progress: OnProgress) -> Findings | None:
        """Converts the source without keeping the result."""
        collections.deque(self.episodes(on_progress), maxlen=0)
        return self.findings()

    def count_steps(self, on_progress: OnProgress) -> int:
        """Converts the source without its cameras, which is quick. It may refuse the source."""
        steps = sum(episode.steps for episode in self.episodes(on_progress))
        if self._stops_early and (findings := self.findings()):
            refuse(self._source.name, findings.refusals)
        return steps

    def _read_mended(self, unused: Collection[str]) -> Iterator[Episode]:
        mends: dict[str, Callable[[Episode], Episode]] = {}
        if not self._reframed:
            mends[_REALIGNED] = functools.partial(rewards.realigned, env=self._task.settings.env)
        mends[_LAST_KEPT] = rewards.with_last_reward
        for index, episode in enumerate(self._source.read(set(unused) - {rewards.GOAL})):
            if {"reward", "discount"} <= episode.columns.keys():
                for finding, mend in mends.items():
                    stored, episode = episode, mend(episode)
                    if episode is not stored:
                        self._mended[finding].add(index)
            yield episode

    def _adapt(self, stored: Episode, index: int) -> Episode:
        adapter = self._adapter
        episode = adapter(stored, index)
        if self._stops_early:  # After the adapter, which has a better message for a wrong size.
            for order in adapter.orders.values():
                refuse(self._source.name, order.refusals)
        if self._is_checked:
            # This package marks every reset that it records, so a jump in its own data is real
            # dynamics, such as the Adroit door's latch.
            is_searched = not (adapter.is_own_recording or self._has_flat_images)
            states = states_in(episode.columns["observation"], self._task.spec)
            self._checks.add(stored, states if is_searched else None)
        return episode

    def _with_labels(self, episode: Episode, rng: np.random.Generator) -> Episode:
        if self._true_labels:  # The stored rewards may be dense, or for another goal.
            labels = self._true_labels(episode.columns["observation"][1:], rng)
            reward, discount = map(pad_last_step, labels)
            return Episode({**episode.columns, "reward": reward, "discount": discount})
        if self._stored_labels and "reward" not in episode.columns:
            raise InputError(
                f"{self._source.name} has no rewards, or prior_rewards=false drops them, and this "
                "method trains on the data's own. Choose a method for unlabeled data, such as "
                "explore."
            )
        if not (self._stored_labels and episode.ends_unobserved and episode.terminated):
            return episode
        # Repeat the last observation to keep the terminal reward. Its discount of 0 masks the copy.
        return Episode({name: np.concatenate([c, c[-1:]]) for name, c in episode.columns.items()})


def refuse(name: str, refusals: Sequence[str]) -> None:
    """Raises `InputError` if the source `name` has any refusals."""
    if refusals:
        raise InputError(printable(f"{name}: {' '.join(refusals)}"))
