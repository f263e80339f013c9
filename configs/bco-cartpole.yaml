# Clone an expert that balances a pole, from its observations alone.
env: CartPole-v1
prior: null  # Give your demonstrations.

method: bco
num_processes: 2
bco_expl_steps: 5000
bco_inv_epochs: 10
bco_inv_eval_holdout: 0.1
bc_pre_num_epochs: 10
bc_state_norm: true

seed: 0
max_steps: 5000

eval_every: 5000
eval_episodes: 20
log_every: 1000
checkpoint_every: 5000
threads: 1
