# Clone an expert that swings up a pendulum.
env: Pendulum-v1
prior: null  # Give your demonstrations.

method: bc
bc_num_mini_batches: 100
bc_state_norm: true
lr: 3e-3
linear_lr_decay: true

seed: 0
max_steps: 100

eval_every: 50
eval_episodes: 20
log_every: 5
checkpoint_every: 50
threads: 1
