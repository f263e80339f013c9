"""Benchmarks the learners of the goal methods, of SUNRISE and of PPO."""

import dataclasses
import itertools
import time
from typing import Any

import numpy as np

from acme_explore.agents.core.schedules import OnPolicySchedule
from acme_explore.agents.core.spec import OBSERVED, ObserverContext
from acme_explore.agents.core.steps import learner_step
from acme_explore.agents.core.trainer import Trainer
from acme_explore.agents.goals.builder import build as build_goals
from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.imitation.builder import ppo as build_ppo
from acme_explore.agents.imitation.config import PpoSettings
from acme_explore.agents.sunrise.builder import build as build_sunrise
from acme_explore.agents.sunrise.config import SunriseSettings
from acme_explore.agents.sunrise.masks import sample_mask
from acme_explore.benchmarks import peers
from acme_explore.benchmarks.learner import task_of, trainer_workload
from acme_explore.benchmarks.measuring import Timing, Workload, compare, repeated, summarise
from acme_explore.config.settings import TaskSettings
from acme_explore.envs.goal_criterion import GoalCriterion
from acme_explore.envs.task import Task
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.extras import ROLLOUT_INFO, BatchWithExtras, RolloutInfo
from acme_explore.replay.samplers import MAX_STEPS, Inputs
from acme_explore.specs.task_spec import ACHIEVED, DESIRED, STATE, TaskSpec

_TRANSITIONS, _EPISODE_STEPS, _RADIUS, _LOG_EVERY = 20_000, 50, 0.05, 1000
_MEMBERS, _ROLLOUTS = 5, 5
_CHEETAH = TransitionLayout(17, 6)
# As in Stable-Baselines3: plain ReLU layers, and future goals in four transitions of five.
_PLAIN_HER = GoalSettings(her="future_4", future_warm_up=0, activ="relu", layer_norm=False)
SMALL_GOALS: dict[str, Any] = {"layers": (128, 128), "batch_size": 256}
SMALL_SUNRISE = {"hidden_dims": (64, 64), "batch_size": 128}


class _GoalLearner:
    """A goal-conditioned learner on random transitions, with entries of the given sizes."""

    def __init__(self, settings: GoalSettings, state: int, goal: int, actions: int) -> None:
        self.entries = {ACHIEVED: goal, DESIRED: goal, STATE: state}
        sizes, bounds = tuple(self.entries.values()), ((-1.0,) * actions, (1.0,) * actions)
        spec = TaskSpec(sum(sizes), tuple(self.entries), (actions,), *bounds, entry_sizes=sizes)
        criterion = GoalCriterion(_RADIUS)
        task = Task(TaskSettings(), spec, goal_criterion=criterion, episode_steps=_EPISODE_STEPS)
        self.agent_spec = agent_spec = build_goals(settings, task)
        assert agent_spec.online.layout and agent_spec.episode_observer
        self.layout = agent_spec.online.layout
        self.observer = agent_spec.episode_observer(ObserverContext(0, _TRANSITIONS))
        rng = np.random.default_rng(0)
        self.transitions = rng.random((_TRANSITIONS, self.layout.width), np.float32)
        self.transitions[:, -1] = np.arange(_TRANSITIONS)[::-1] % _EPISODE_STEPS
        buffer = self.layout.make_buffer(_TRANSITIONS)
        buffer.restore(self.transitions, _TRANSITIONS)
        self.inputs = Inputs(buffer.view, weights={OBSERVED: self.observer.for_samplers()})
        step = learner_step(agent_spec, with_labelers=True)
        models = [agent_spec.rule, *agent_spec.auxiliary_models]
        self.trainer = Trainer(models, step, self.inputs, seed=0)


def her_against_stable_baselines(
    sizes: dict[str, Any], timing: Timing, python: str
) -> dict[str, Any]:
    """Compares DDPG with HER, at Fetch's sizes.

    Both sides sample, relabel and make an update. Ours also normalises and clips.
    """
    settings, actions = dataclasses.replace(_PLAIN_HER, **sizes), 4
    learner = _GoalLearner(settings, state=25, goal=3, actions=actions)
    work = {"layers": settings.layers, "batch_size": settings.batch_size, "rows": _TRANSITIONS}
    work |= {"entries": learner.entries, "action_size": actions, "radius": _RADIUS}
    work |= {"episode_steps": _EPISODE_STEPS}
    with peers.running(peers.SBX, python, work, "her") as (baseline, versions):
        result = compare(trainer_workload(learner.trainer, learner.inputs), baseline, timing)
    return result | {"unit": "updates/s", "baseline_versions": versions}


def against_no_goal_selection(timing: Timing) -> dict[str, Any]:
    """Compares OMEGA, at `omega-smallmaze`'s size, with the same work less goal selection.

    A real run also steps an environment, so goal selection takes a smaller share of its time.
    """
    settings = GoalSettings(
        ag_curiosity="minkde",
        transition_to_dg=True,
        kde_samples=2000,
        optimize_every=2,
        **SMALL_GOALS,
    )
    learner, rng = _GoalLearner(settings, state=2, goal=2, actions=2), np.random.default_rng(0)
    starts, layout = itertools.count(0, _EPISODE_STEPS), learner.layout

    def episode() -> tuple[float, float]:
        """Returns the seconds spent on learning, and on goal selection."""
        start, began = next(starts), time.perf_counter()
        learner.trainer.run(learner.inputs, start, start + _EPISODE_STEPS)
        weights, learned = learner.trainer.weights("policy"), time.perf_counter()
        packed = learner.transitions[start % _TRANSITIONS :][:_EPISODE_STEPS]
        batch = layout.plain.unpack(packed)
        learner.observer.observe(BatchWithExtras(batch, layout.extras(packed)))
        policy = weights | learner.observer.for_actors()
        select_action = learner.agent_spec.acting.begin_episode(rng)
        select_action({"policy": policy}, start, batch.observation[0])
        if start % _LOG_EVERY == 0:
            learner.observer.metrics()
        return learned - began, time.perf_counter() - learned

    pairs = []
    for turn in range(timing.repeats):
        deadline, seconds = time.perf_counter() + timing.seconds, [episode()]
        while time.perf_counter() < deadline:
            seconds.append(episode())
        learning, selecting = np.mean(seconds, axis=0).tolist()
        pairs.append((_EPISODE_STEPS / (learning + selecting), _EPISODE_STEPS / learning))
        timing.on_turn(turn + 1)
    return summarise(pairs) | {"unit": "steps/s"}


def against_one_member(sizes: dict[str, Any], timing: Timing) -> dict[str, Any]:
    """Compares a SUNRISE ensemble with training its members one after another."""
    ensemble, single = (
        _sunrise_workload(SunriseSettings(num_ensemble=n, **sizes)) for n in (_MEMBERS, 1)
    )
    result = compare(ensemble, lambda seconds: single(seconds) / _MEMBERS, timing)
    return result | {"unit": "steps/s"}


def _sunrise_workload(settings: SunriseSettings) -> Workload:
    agent_spec, rng = build_sunrise(settings, task_of(_CHEETAH)), np.random.default_rng(0)
    layout = agent_spec.online.layout
    assert layout
    transitions = rng.random((_TRANSITIONS, layout.width), np.float32)
    masks = [sample_mask(settings.num_ensemble, settings.ber_mean, rng) for _ in transitions]
    layout.extras(transitions)[:] = masks
    buffer = layout.make_buffer(_TRANSITIONS)
    buffer.restore(transitions, _TRANSITIONS)
    inputs, step = Inputs(buffer.view), learner_step(agent_spec, with_labelers=True)
    return trainer_workload(Trainer([agent_spec.rule], step, inputs, seed=0), inputs)


def ppo_against_stable_baselines(timing: Timing, python: str) -> dict[str, Any]:
    """Compares PPO's update, with the default settings.

    Both sides run PPO's epochs. Ours also computes values and advantages, and standardises.
    """
    settings = PpoSettings()
    agent_spec = build_ppo(settings, task_of(_CHEETAH))
    schedule = agent_spec.schedule
    assert isinstance(schedule, OnPolicySchedule)
    count = schedule.size
    rollout_info = RolloutInfo.zeros(schedule.capacity, schedule.extras_size)
    rollout_info.starts_chunk[:: settings.num_steps] = True
    buffer = _CHEETAH.make_buffer(count)
    buffer.restore(np.random.default_rng(0).random((count, _CHEETAH.width), np.float32), count)
    weights = {ROLLOUT_INFO: rollout_info._asdict(), MAX_STEPS: np.int32(count)}
    inputs = Inputs(buffer.view, weights=weights)
    step = learner_step(agent_spec, with_labelers=True)
    trainer = Trainer([agent_spec.rule], step, inputs, seed=0)
    untrained = trainer.save()

    def train() -> int:
        trainer.restore(untrained)  # Hundreds of updates on the same rollout would diverge.
        trainer.run(inputs, 0, _ROLLOUTS)
        return _ROLLOUTS

    work = dataclasses.asdict(settings) | _CHEETAH._asdict()
    with peers.running(peers.SBX, python, work, "ppo") as (baseline, versions):
        result = compare(repeated(train), baseline, timing)
    return result | {"unit": "rollouts/s", "baseline_versions": versions}
