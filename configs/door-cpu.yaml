# Adroit's door, from generated episodes of which a third succeed. Under an hour on one core.
env: adroit/door
prior: mixed
prior_steps: 30_000

method: explore
use_rnd_online: true
coeff: 2.0
by_method:
  supe:
    max_steps: 60_000
    num_min_qs: 2
    utd_ratio: 1
    rnd_learning_rate: 3e-4
    vae_hidden_dims: [64, 64]
    vae_steps: 5000
    vae_batch_size: 128
    vae_learning_rate: 2e-3

seed: 0
max_steps: 400_000
start_training: 2000
labeler_start: 2000
hidden_dims: [128, 128]
rnd_features: 64
num_qs: 2
num_min_qs: 2
utd_ratio: 1
batch_size: 256
learning_rate: 1e-3
rnd_learning_rate: 1e-4
tau: 0.02
init_temperature: 0.05

eval_every: 10_000
eval_episodes: 20
threads: 1
