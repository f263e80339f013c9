# HER on Fetch's reach. Small networks: a minute or two on two cores.
env: FetchReach-v4
prior: null

method: her
her: future_4
layers: [64, 64]
batch_size: 256
target_network_update_freq: 10
warm_up: 500
initial_explore: 1000
future_warm_up: 0

seed: 0
max_steps: 6000

eval_at_start: true
eval_every: 2000
eval_episodes: 30
checkpoint_every: 2000
threads: 1
