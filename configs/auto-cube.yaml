# OGBench's arm with one cube, from generated play data. For one core.
env: ogbench/cube-single
prior: waypoints
prior_steps: 100_000

method: auto

seed: 0
max_steps: 120_000

eval_every: 10_000
eval_episodes: 20
threads: 1
