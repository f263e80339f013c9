# GAIfO on CartPole.
env: CartPole-v1
prior: null  # Give your demonstrations.

method: gaifo
num_processes: 8
disc_lr: 1e-3

seed: 0
max_steps: 100_000

eval_every: 20_000
eval_episodes: 20
log_every: 5000
checkpoint_every: 20_000
threads: 1
