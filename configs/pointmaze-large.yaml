# Find a hidden goal in the large point maze. Small networks: minutes on two cores.
env: PointMaze_Large-v3
start: [1, 1]
goal: [7, 1]
max_episode_steps: 600
prior: waypoints

method: explore
use_rnd_online: true
coeff: 5.0
rnd_learning_rate: 7e-5  # At a higher rate, RND forgets old states and the agent returns to them.
by_method:
  explore_bco: {use_rnd_online: true}
  supe:
    offline_relabel_type: min
    vae_hidden_dims: [32, 32]
    vae_steps: 4000
    vae_batch_size: 128
    vae_learning_rate: 3e-3
  sunrise: {backup_entropy: false}
  sunrise_explore: {backup_entropy: false, use_rnd_online: true}

seed: 0
max_steps: 40_000
start_training: 1000
labeler_start: 1000
hidden_dims: [64, 64]
rnd_features: 64
num_qs: 2
num_min_qs: 1
utd_ratio: 2
batch_size: 128
learning_rate: 1e-3
discount: 0.995
tau: 0.02
init_temperature: 0.1

eval_every: 5000
checkpoint_every: 5000
log_every: 500
threads: 1
