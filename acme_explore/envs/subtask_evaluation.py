"""Measures a policy's success on each subtask of a chained task."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from acme_explore.envs.chain import HANDOVER, OUTCOMES, SKILL, SUBTASK
from acme_explore.envs.environment import Environment
from acme_explore.utils.seeds import derive_seed


def success_by_subtask(
    environment: Environment,
    run_episode: Callable[[int, dict[str, Any]], object],
    final_infos: Sequence[Mapping[str, Any]],
    seed: int,
) -> dict[str, float]:
    """Returns each subtask's success rate from a scripted start, and within the whole task.

    The result is empty unless the task has several subtasks.

    Args:
      run_episode: Runs the policy for one episode of `environment`, given a seed and reset options.
      final_infos: The last `info` of each evaluation episode of the whole task. Each subtask is
        run alone for the same number of episodes.
    """
    chain = environment.task_info.chain
    if not chain or len(chain.subtasks) < 2:
        return {}
    episodes, results = len(final_infos), {}
    for index, subtask in enumerate(chain.subtasks):
        successes = 0
        for episode in range(episodes):
            run_episode(derive_seed(seed, subtask.name, episode), {SUBTASK: index})
            successes += bool(environment.success)
        results[SKILL + subtask.name] = successes / episodes
        if index:
            chained = [info[OUTCOMES].get(subtask.name, False) for info in final_infos]
            results[HANDOVER + subtask.name] = float(np.mean(chained))
    return results
