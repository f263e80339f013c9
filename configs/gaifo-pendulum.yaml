# GAIfO on the pendulum.
env: Pendulum-v1
prior: null  # Give your demonstrations.

method: gaifo
num_processes: 16
num_epochs: 10
num_mini_batch: 8
gamma: 0.95
entropy_coef: 0
linear_lr_decay: true
reward_type: gaifo
gail_reward_norm: true
disc_lr: 1e-3

seed: 0
max_steps: 300_000

eval_every: 50_000
eval_episodes: 20
log_every: 10_000
checkpoint_every: 50_000
threads: 1
