"""Scout, for arms and hands: it clones the moves that lead to success, and then improves on them.

A small critic cannot carry a rare reward far, and an actor that follows its gradient alone forgets
what the data showed. So the policy is a clone, and the critic may only correct it a little.

1. The data's episodes count by how far they agree with others, and the networks also read the
   differences between values that keep together (`prior_states.py`).
2. A clone predicts several actions at once (Zhao et al., 2023), and learns to reach later states,
   as in GCSL (Ghosh et al., 2021). Until a reward is found, it heads for states of the data that
   the agent has not been near, which is ExPLORe's optimism (Li et al., 2023).
3. A reward model, or known labels, then give each state a probability of being a success
   (`search.py`). A step's weight is the discounted probability of the best state that follows it.
   With no goal, the clone imitates steps by that weight, from the data and from its own successes.
4. From the first success, two critics learn the discounted probability of success, and a second
   network learns a bounded edit of the clone's actions, as in residual RL (Silver et al., 2018).
   The edit and the noise stay the same over the actions that are taken together, so the critics
   read only how far their mean is from the clone's. They also predict the next state, which teaches
   them sooner than rewards do what an action changes (`learning.py`).

With a `base_policy`, all of this is learned in the same way, but the action is the base's, moved by
a bounded share of the way to scout's own. The base runs on the actors alone. `clone` is the first
three parts without an environment.

Observations are standardised by the prior data, and edits are measured in the clone's own error, so
no unit matters.
"""

import dataclasses
import functools
import itertools
from collections.abc import Mapping

import numpy as np

from acme_explore.agents.core.acting import Act, ActionWithExtras
from acme_explore.agents.core.schedules import FromTheFirstStep, OfflineSchedule
from acme_explore.agents.core.spec import AgentSpec, PriorSpec, ReplaySource
from acme_explore.agents.scout.config import CloneSettings, ScoutSettings
from acme_explore.agents.scout.learning import STEPS_PER_UPDATE, Scout
from acme_explore.agents.scout.search import Search
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.networks.numpy_episode import OpenLoop
from acme_explore.networks.numpy_mlp import Weights
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.extras import ExtrasLayout
from acme_explore.replay.samplers import all_buffers

_CUT_SHARE = 0.85
_GOAL_SHARE = 0.75  # Of the episodes before the first success.
_GOAL_STEPS = 64, 256  # An episode keeps each goal for one of these: a move, or a whole task.


def build(settings: ScoutSettings, task: Task) -> AgentSpec:
    if task.spec.pixels:
        raise InputError("scout trains no convolutions. Remove pixels=true, or use method=explore.")
    plain = TransitionLayout(task.spec.observation_size, task.spec.action_size)
    base = settings.base_policy
    layout = ExtrasLayout(plain, extras_size=1 if base else 0, episodic=True)
    has_penalty = bool(task.spec.is_discrete.any())
    cut_share = 0.0 if task.settings.control_hz else _CUT_SHARE  # A robot's resets are dear.
    return AgentSpec(
        rule=Scout(settings, layout, has_penalty=has_penalty),
        acting=OpenLoopActorCore(settings.action_noise, cut_share, random_steps=int(not base)),
        start_training=0,
        online=ReplaySource(all_buffers, layout=layout),
        schedule=FromTheFirstStep(STEPS_PER_UPDATE),
        prior_spec=PriorSpec(episode_layout=layout, reads_known_labels=True),
        episode_observer=functools.partial(Search, settings, layout),
        description=f"It learns a correction to {base}." if base else "",
    )


def clone(settings: CloneSettings, task: Task) -> AgentSpec:
    """Returns scout's clone, with one update for each step that the run counts."""
    whole = ScoutSettings(**dataclasses.asdict(settings))
    agent_spec = build(whole, task)
    assert agent_spec.online.layout
    rule = Scout(whole, agent_spec.online.layout, is_offline=True)
    return dataclasses.replace(agent_spec, rule=rule, schedule=OfflineSchedule())


def towards(policy: Weights, goal: np.ndarray) -> Weights:
    """Returns the weights of the clone that heads for a goal, with no edit."""
    first, hindsight = policy["layer_0"], policy["hindsight"]
    first = {**first, "b": first["b"] + goal @ hindsight["w"] + hindsight["b"]}
    return {**policy, "layer_0": first, "open_loop": {**policy["open_loop"], "bound": 0.0}}


@dataclasses.dataclass(frozen=True)
class OpenLoopActorCore:
    """Adds one draw of noise to all the actions that are taken together.

    Each episode has its own scale, since calm ones succeed and noisy ones teach the critics. While
    the search offers goals, each episode draws its own, so that actors search different places.

    Attributes:
      cut_share: The share of episodes that end once they have outlasted the successful ones. The
        others go on, since some starts may need longer.
      random_steps: The weights of step 0 are untrained, so a robot then follows its warm-up.
        A base policy needs none.
    """

    noise: float
    cut_share: float
    random_steps: int = 1
    weight_names: tuple[str, ...] = ("policy",)

    def begin_episode(self, rng: np.random.Generator) -> Act:
        noise = self.noise * rng.uniform(0, 2)
        open_loop = OpenLoop(lambda size: noise * rng.standard_normal(size, np.float32))
        may_cut, taken = rng.random() < self.cut_share, itertools.count(1)
        seeks, goal_steps, goal = rng.random() < _GOAL_SHARE, rng.choice(_GOAL_STEPS), None

        def act(
            weights: Mapping[str, Weights], step: int, observation: np.ndarray
        ) -> ActionWithExtras:
            nonlocal goal
            policy, steps = weights["policy"], next(taken)
            search = policy["search"]
            is_last = may_cut and 0 < search["patience"] <= steps
            if seeks and "goals" in search:
                if goal is None or steps % goal_steps == 1:
                    goal = rng.choice(search["goals"])
                policy = towards(policy, goal)
            return ActionWithExtras(open_loop.act(policy, observation), np.zeros(0), bool(is_last))

        return act
