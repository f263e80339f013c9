"""SBX's SAC, run as a script in SBX's own environment: `sbx_worker.py WORK_JSON`.

For each number of seconds on standard input, it trains that long and prints its steps per second.
It steps no environment, and neither does the learner that it is compared with.
"""

import json
import sys
import time


def main() -> None:
    import gymnasium
    import jax
    import numpy as np
    import sbx
    from stable_baselines3.common.logger import Logger

    work = json.loads(sys.argv[1])
    env = gymnasium.Env()
    env.observation_space = gymnasium.spaces.Box(-9, 9, (work["observation_size"],))
    env.action_space = gymnasium.spaces.Box(-1, 1, (work["action_size"],))
    networks = {"net_arch": work["hidden_dims"], "n_critics": work["num_qs"], "layer_norm": True}
    model = sbx.SAC(
        "MlpPolicy",
        env,
        buffer_size=work["rows"],
        gradient_steps=work["utd_ratio"],
        policy_delay=work["utd_ratio"],
        policy_kwargs=networks,
    )
    model.set_logger(Logger(None, []))
    replay, rng = model.replay_buffer, np.random.default_rng(0)
    for column in replay.observations, replay.next_observations, replay.actions, replay.rewards:
        column[:] = rng.uniform(-1, 1, column.shape)
    replay.full = True

    def step() -> None:
        model.train(work["utd_ratio"], work["batch_size"])
        jax.block_until_ready(model.policy.qf_state)

    for _ in range(3):
        step()
    print(json.dumps({"sbx": sbx.__version__, "jax": jax.__version__}), flush=True)
    for line in sys.stdin:
        began, steps = time.perf_counter(), 0
        while time.perf_counter() - began < float(line):
            step()
            steps += 1
        print(steps / (time.perf_counter() - began), flush=True)


if __name__ == "__main__":
    main()
