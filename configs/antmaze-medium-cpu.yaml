# D4RL's medium ant maze, with generated data and small networks. Under an hour on one core.
env: d4rl/antmaze-medium
goal: [6, 6]
reward_shift: -1
prior: waypoints

method: explore
use_rnd_online: true
coeff: 2.0
by_method:
  supe:
    offline_relabel_type: min
    max_steps: 70_000
    num_min_qs: 2
    utd_ratio: 1
    rnd_learning_rate: 3e-4
    vae_hidden_dims: [64, 64]
    vae_steps: 8000
    vae_batch_size: 128
    vae_learning_rate: 2e-3

seed: 0
max_steps: 250_000
start_training: 2000
labeler_start: 2000
hidden_dims: [128, 128]
rnd_features: 64
num_qs: 2
num_min_qs: 1
utd_ratio: 1
batch_size: 256
learning_rate: 1e-3
rnd_learning_rate: 1e-4
tau: 0.02
init_temperature: 0.05

eval_every: 10_000
eval_episodes: 20
threads: 1
