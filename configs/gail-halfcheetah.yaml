# GAIL on HalfCheetah, at the settings of rl-toolkit.
env: HalfCheetah-v4
prior: null  # Give your demonstrations.

method: gail
lr: 3e-4
reward_type: gail
gail_reward_norm: true
normalize_env: false
use_proper_time_limits: false

seed: 0
max_steps: 5_000_000

eval_every: 200_000
log_every: 20_000
checkpoint_every: 200_000
