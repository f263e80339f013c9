# SUNRISE swings up a pendulum. Small networks: about a minute.
env: Pendulum-v1
prior: random  # For sunrise_explore.
prior_steps: 20_000

method: sunrise
num_ensemble: 3
inference_type: 1.0

seed: 0
max_steps: 8000
hidden_dims: [64, 64]
batch_size: 128
learning_rate: 1e-3
reward_scale: 0.1  # At 1, the critics disagree too much for the weight of a backup to vary.
tau: 0.02

eval_every: 2000
eval_episodes: 20
checkpoint_every: 8000
threads: 1
