# Clone an expert that balances a pole.
env: CartPole-v1
prior: null  # Give your demonstrations.

method: bc
bc_num_mini_batches: 100
bc_state_norm: true

seed: 0
max_steps: 20

eval_every: 10
eval_episodes: 20
log_every: 1
checkpoint_every: 10
threads: 1
