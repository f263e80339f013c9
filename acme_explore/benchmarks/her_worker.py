"""Stable-Baselines3's DDPG with HER, run as a script in its own environment, like `sbx_worker`."""

import json
import sys
import time
from typing import Any


def main() -> None:
    import gymnasium
    import numpy as np
    import stable_baselines3 as sb3
    import torch
    from stable_baselines3.common.logger import Logger

    work, rng = json.loads(sys.argv[1]), np.random.default_rng(0)

    class Goals(gymnasium.Env):
        action_space = gymnasium.spaces.Box(-1, 1, (work["action_size"],))
        observation_space = gymnasium.spaces.Dict(
            {key: gymnasium.spaces.Box(-1, 1, (n,)) for key, n in work["entries"].items()}
        )

        def compute_reward(self, achieved: Any, goal: Any, info: Any) -> Any:
            return -(np.linalg.norm(achieved - goal, axis=-1) > work["radius"]).astype(np.float32)

    model = sb3.DDPG(
        "MultiInputPolicy",
        Goals(),
        buffer_size=work["rows"],
        replay_buffer_class=sb3.HerReplayBuffer,
        policy_kwargs={"net_arch": work["layers"]},
    )
    model.set_logger(Logger(None, []))
    for step in range(1, work["rows"] + 1):
        observed = {key: rng.random((1, n)) for key, n in work["entries"].items()}
        action, done = rng.random((1, work["action_size"])), step % work["episode_steps"] == 0
        model.replay_buffer.add(observed, observed, action, np.zeros(1), np.array([done]), [{}])

    model.train(3, work["batch_size"])
    versions = {"stable_baselines3": sb3.__version__, "torch": torch.__version__}
    print(json.dumps(versions), flush=True)
    for line in sys.stdin:
        began, steps = time.perf_counter(), 0
        while time.perf_counter() - began < float(line):
            model.train(work["episode_steps"] // 10, work["batch_size"])
            steps += work["episode_steps"] // 10
        print(steps / (time.perf_counter() - began), flush=True)


if __name__ == "__main__":
    main()
