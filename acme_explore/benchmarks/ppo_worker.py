"""Stable-Baselines3's PPO, run as a script in its own environment, like `sbx_worker`."""

import json
import sys
import time
from typing import Any


def main() -> None:
    import gymnasium
    import stable_baselines3 as sb3
    import torch
    from stable_baselines3.common.env_util import make_vec_env

    work = json.loads(sys.argv[1])

    class Noise(gymnasium.Env):
        observation_space = gymnasium.spaces.Box(0, 1, (work["observation_size"],))
        action_space = gymnasium.spaces.Box(-1, 1, (work["action_size"],))

        def reset(self, **unused: Any) -> tuple:
            return self.observation_space.sample(), {}

        def step(self, action: Any) -> tuple:
            return self.observation_space.sample(), self.np_random.random(), False, False, {}

    rollout_size = work["num_processes"] * work["num_steps"]
    model = sb3.PPO(
        "MlpPolicy",
        make_vec_env(Noise, work["num_processes"]),
        n_steps=work["num_steps"],
        batch_size=rollout_size // work["num_mini_batch"],
        n_epochs=work["num_epochs"],
        clip_range_vf=work["clip_param"],
        ent_coef=work["entropy_coef"],
        policy_kwargs={"net_arch": [work["policy_hidden_dim"]] * work["policy_hidden_depth"]},
    ).learn(rollout_size)
    versions = {"stable_baselines3": sb3.__version__, "torch": torch.__version__}
    print(json.dumps(versions), flush=True)
    for line in sys.stdin:
        began, rollouts = time.perf_counter(), 0
        while time.perf_counter() - began < float(line):
            model.train()
            rollouts += 1
        print(rollouts / (time.perf_counter() - began), flush=True)


if __name__ == "__main__":
    main()
