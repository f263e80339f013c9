"""What hindsight and choosing goals cost."""

import dataclasses
import itertools
import time
from typing import Any

import numpy as np

from acme_explore.agents.goals.builder import build
from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.interfaces import OBSERVED, ObserverContext
from acme_explore.agents.steps import Inputs, learner_step
from acme_explore.agents.trainer import Trainer
from acme_explore.benchmarks import sbx
from acme_explore.benchmarks.learner import advancing
from acme_explore.benchmarks.measuring import Effort, compare, summarise
from acme_explore.config.settings import TaskSettings
from acme_explore.envs.goal_criterion import GoalCriterion
from acme_explore.envs.spec import ACHIEVED, DESIRED, STATE, TaskSpec
from acme_explore.envs.task import Task
from acme_explore.replay.extras import BatchWithExtras

_ROWS, _EPISODE_STEPS, _RADIUS, _LOG_EVERY = 20_000, 50, 0.05, 1000
# What Stable-Baselines3 does: plain ReLU layers, and future goals in four rows of five.
_PLAIN_HER = GoalSettings(her="future_4", future_warm_up=0, activ="relu", layer_norm=False)
SMALL: dict[str, Any] = {"layers": (128, 128), "batch_size": 256}


class _Learner:
    """On random rows, with Fetch's sizes or a point's."""

    def __init__(self, settings: GoalSettings, state: int, goal: int, actions: int) -> None:
        self.entries = {ACHIEVED: goal, DESIRED: goal, STATE: state}
        sizes, bounds = tuple(self.entries.values()), ((-1.0,) * actions, (1.0,) * actions)
        spec = TaskSpec(sum(sizes), tuple(self.entries), (actions,), *bounds, entry_sizes=sizes)
        task = Task(
            TaskSettings(),
            spec,
            goal_criterion=GoalCriterion(_RADIUS),
            episode_steps=_EPISODE_STEPS,
        )
        self.agent_spec = agent_spec = build(settings, task)
        assert agent_spec.online.layout and agent_spec.episode_observer
        self.layout, self.observer = (
            agent_spec.online.layout,
            agent_spec.episode_observer(ObserverContext(0, _ROWS)),
        )
        self.rows = np.random.default_rng(0).random((_ROWS, self.layout.width), np.float32)
        self.rows[:, -1] = np.arange(_ROWS)[::-1] % _EPISODE_STEPS
        buffer = self.layout.make_buffer(_ROWS)
        buffer.restore(self.rows, _ROWS)
        self.inputs = Inputs(buffer.view, weights={OBSERVED: self.observer.for_samplers()})
        step = learner_step(agent_spec, with_labelers=True)
        self.trainer = Trainer(
            [agent_spec.rule, *agent_spec.auxiliary_models], step, self.inputs, seed=0
        )


def against_stable_baselines(sizes: dict[str, Any], effort: Effort, python: str) -> dict[str, Any]:
    """Both draw, relabel and make a DDPG update. Ours also normalises and clips."""
    settings, actions = dataclasses.replace(_PLAIN_HER, **sizes), 4
    learner = _Learner(settings, state=25, goal=3, actions=actions)
    work = {"layers": settings.layers, "batch_size": settings.batch_size, "rows": _ROWS}
    work |= {"entries": learner.entries, "action_size": actions, "radius": _RADIUS}
    with sbx.running(python, work | {"episode_steps": _EPISODE_STEPS}, "her") as (other, versions):
        result = compare(advancing(learner.trainer, learner.inputs), other, effort)
    return result | {"unit": "updates/s", "baseline_versions": versions}


def against_free_goals(effort: Effort) -> dict[str, Any]:
    """Times OMEGA at `omega-smallmaze`'s size, and the same turn less all work on goals.

    A run also steps an environment, so choosing is a smaller part of that.
    """
    settings = GoalSettings(
        ag_curiosity="minkde", transition_to_dg=True, kde_samples=2000, optimize_every=2, **SMALL
    )
    learner, rng = _Learner(settings, state=2, goal=2, actions=2), np.random.default_rng(0)
    starts, layout = itertools.count(0, _EPISODE_STEPS), learner.layout

    def episode() -> tuple[float, float]:
        """Returns the seconds spent on learning, and on goals."""
        start, began = next(starts), time.perf_counter()
        learner.trainer.run(learner.inputs, start, start + _EPISODE_STEPS)
        weights, learned = learner.trainer.weights("policy"), time.perf_counter()
        rows = learner.rows[start % _ROWS :][:_EPISODE_STEPS]
        batch = layout.plain.unpack(rows)
        learner.observer.observe(BatchWithExtras(batch, layout.extras(rows)))
        policy = weights | learner.observer.for_actors()
        learner.agent_spec.acting.begin_episode(rng)(
            {"policy": policy}, start, batch.observation[0]
        )
        if start % _LOG_EVERY == 0:
            learner.observer.metrics()
        return learned - began, time.perf_counter() - learned

    pairs = []
    for turn in range(effort.repeats):
        deadline, seconds = time.perf_counter() + effort.seconds, [episode()]
        while time.perf_counter() < deadline:
            seconds.append(episode())
        learning, choosing = np.mean(seconds, axis=0).tolist()
        pairs.append((_EPISODE_STEPS / (learning + choosing), _EPISODE_STEPS / learning))
        effort.on_turn(turn + 1)
    return summarise(pairs) | {"unit": "steps/s"}
