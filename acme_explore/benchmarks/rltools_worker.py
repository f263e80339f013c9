"""RLtools' SAC on a Gymnasium environment, run as a script like `sbx_worker`.

It steps the environment too, and prints its steps per CPU-second.
"""

import importlib.metadata
import json
import os
import sys
import tempfile
import time

_STEP_LIMIT = 10**9
_REPLAY_CAPACITY = 100_000


def main() -> None:
    work = json.loads(sys.argv[1])
    # RLtools prints as it compiles, which must not reach the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    os.makedirs(work["cache"], exist_ok=True)
    tempfile.tempdir = work["cache"]  # It keeps compiled code there, and would trust anyone's.

    import gymnasium
    import numpy as np
    import rltools

    def make_env() -> gymnasium.Env:
        env = gymnasium.make(work["env"], disable_env_checker=True)
        return gymnasium.wrappers.RescaleAction(env, np.float32(-1), np.float32(1))

    (width,) = set(work["hidden_dims"])
    sizes = {"HIDDEN_DIM": width, "NUM_LAYERS": len(work["hidden_dims"]) + 1}
    sizes["BATCH_SIZE"] = work["batch_size"]
    sac = rltools.SAC(
        make_env,
        enable_evaluation=False,
        STEP_LIMIT=_STEP_LIMIT,
        REPLAY_BUFFER_CAP=_REPLAY_CAPACITY,
        N_WARMUP_STEPS=work["start_training"],
        **{f"{net}_{name}": size for net in ("ACTOR", "CRITIC") for name, size in sizes.items()},
    )
    state = sac.State(0)
    for _ in range(2 * work["start_training"]):
        state.step()
    print(json.dumps({"rltools": importlib.metadata.version("rltools")}), file=replies)
    for line in sys.stdin:
        deadline, began, steps = time.perf_counter() + float(line), time.process_time(), 0
        while time.perf_counter() < deadline:
            state.step()
            steps += 1
        print(steps / (time.process_time() - began), file=replies)


if __name__ == "__main__":
    main()
