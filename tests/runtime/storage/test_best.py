"""Which evaluated policy counts as a run's best."""

import json

import numpy as np

from acme_explore.runtime.storage.best import best_policy, keep_candidate


def test_the_best_policy_is_the_later_of_equals(tmp_path):
    for step, score in enumerate([0.9, 0.2, 0.9, 0.5], start=1):
        keep_candidate(tmp_path, step, {"w": np.array(step)})
        with (tmp_path / "metrics.jsonl").open("a") as file:
            print(
                json.dumps({"source": "evaluation", "env_steps": step, "success": score}), file=file
            )
    assert best_policy(tmp_path) == (3, {"w": 3}) and len(list(tmp_path.glob("policies/*"))) == 2
