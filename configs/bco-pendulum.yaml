# Clone an expert that swings up a pendulum, from its observations alone.
env: Pendulum-v1
prior: null  # Give your demonstrations.

method: bco
num_processes: 2
bco_expl_steps: 10_000
bco_inv_epochs: 30
bco_inv_eval_holdout: 0.1
bc_pre_num_epochs: 60
bc_state_norm: true
lr: 3e-3
linear_lr_decay: true

seed: 0
max_steps: 10_000

eval_every: 10_000
eval_episodes: 20
log_every: 2000
checkpoint_every: 10_000
threads: 1
