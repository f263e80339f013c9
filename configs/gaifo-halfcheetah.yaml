# GAIfO on HalfCheetah, at the defaults of rl-toolkit.
env: HalfCheetah-v4
prior: null  # Give your demonstrations.

method: gaifo
use_proper_time_limits: false

seed: 0
max_steps: 10_000_000

eval_every: 200_000
log_every: 20_000
checkpoint_every: 200_000
