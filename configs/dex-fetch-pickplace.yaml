# DEX on Fetch's pick-and-place, with small networks.
env: FetchPickAndPlace-v4
prior: null  # Give your demonstrations.

method: dex
workers: 1
hidden_dims: [128, 128]

seed: 0
max_steps: 20_000

eval_every: 5000
eval_episodes: 50
log_every: 1000
checkpoint_every: 5000
threads: 1
