# BC on HalfCheetah, at the defaults of rl-toolkit, for 100,000 of Adam's steps.
env: HalfCheetah-v4
prior: null  # Give your demonstrations.

method: bc
bc_num_mini_batches: 100

seed: 0
max_steps: 1000

eval_every: 100
log_every: 10
checkpoint_every: 100
