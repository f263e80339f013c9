"""Records logs of four tasks in the scene of Meta-World's pick-place, for the study auto-metaworld.

Run it as `python launch/experiments/several_tasks.py OUT.npz`, with the lab's tasks on PYTHONPATH.
"""

import sys

import mw_sparse
import numpy as np
import record_state
from robustness import Episode, write_episodes

# Each is a script, and the place that it is told is the goal.
TASKS = [
    ("pick-place", None),
    ("reach", None),
    ("pick-place", (-0.3, 0.55, 0.1)),
    ("pick-place", (0.3, 0.55, 0.2)),
]
_EPISODES_OF_EACH, _STEPS_OF_OTHERS, _GOAL = 15, 80, slice(36, 39)


def record() -> list[Episode]:
    env, rng, episodes = mw_sparse.make("pick-place"), np.random.default_rng(0), []
    for index, task in enumerate(rng.permutation(np.arange(len(TASKS)).repeat(_EPISODES_OF_EACH))):
        script, goal = TASKS[task]
        act = record_state.demonstrator(script, rng, 0.012)
        observations, actions = [env.reset(seed=100_000 + index)[0]], []
        for _ in range(_STEPS_OF_OTHERS if task else mw_sparse.MAX_STEPS):
            seen = observations[-1].copy()
            seen[_GOAL] = goal or seen[_GOAL]
            actions.append(act(seen).astype(np.float32))
            observation, _, success, *_ = env.step(actions[-1])
            observations.append(observation)
            if success:
                break
        episodes.append((np.array(observations), np.array(actions)))
    return episodes


if __name__ == "__main__":
    write_episodes(sys.argv[1], record())
