# Swing up a pendulum, with random rollouts as prior data unless you give your own.
env: Pendulum-v1
prior: random
prior_steps: 20_000
min_reward: -16.3

method: explore

seed: 0
max_steps: 10_000
start_training: 1000
labeler_start: 1000
hidden_dims: [64, 64]
rnd_features: 64
num_qs: 2
num_min_qs: 2
utd_ratio: 4
batch_size: 128
learning_rate: 1e-3
tau: 0.01
init_temperature: 0.1

eval_every: 1000
checkpoint_every: 5000
log_every: 500
threads: 1
