"""The planner, for mazes: it searches the prior data's states by shortest paths.

Carrying a reward over hundreds of steps by temporal differences is slow. But the prior data is a
graph, on which ExPLORe's optimism (Li et al., 2023) can be solved exactly.

1. A state's *place* is its slowest features that the agent controls (`features.py`).
2. A clone learns the action that leads towards a nearby place, in hindsight, from the prior data
   and from the agent's own steps (`learning.py`).
3. Places are the nodes of a graph, and the moves between them its edges. An edge costs more where
   few episodes passed, where they were slow, and where the agent got stuck (`graph.py`).
4. Each node has a chance of hiding the reward, which falls whenever the agent passes it
   (`search.py`). An actor takes the path with the most chance for its length (`acting.py`).
5. Once a reward is known, the policy is a table with each node's subgoal on the shortest path to
   it (`networks/numpy_route.py`).

Places are measured in the data's own travel, so no unit matters.
"""

import functools

from acme_explore.agents.core.schedules import FromTheFirstStep
from acme_explore.agents.core.spec import AgentSpec, PriorSpec, ReplaySource
from acme_explore.agents.planner.acting import SearchingActorCore
from acme_explore.agents.planner.config import PlannerSettings
from acme_explore.agents.planner.learning import Clone
from acme_explore.agents.planner.search import Search
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.extras import ExtrasLayout
from acme_explore.replay.samplers import all_buffers


def build(settings: PlannerSettings, task: Task) -> AgentSpec:
    if task.spec.pixels:
        raise InputError(
            "planner trains no convolutions. Remove pixels=true, or use method=explore."
        )
    plain = TransitionLayout(task.spec.observation_size, task.spec.action_size)
    layout = ExtrasLayout(plain, episodic=True)
    return AgentSpec(
        rule=Clone(settings, layout),
        acting=SearchingActorCore(task.episode_steps),
        start_training=0,
        online=ReplaySource(all_buffers, layout=layout),
        schedule=FromTheFirstStep(),
        prior_spec=PriorSpec(episode_layout=layout, reads_known_labels=True),
        episode_observer=functools.partial(Search, layout, task.episode_steps),
    )
