# D4RL's large ant maze, with generated data and small networks. For one core.
env: d4rl/antmaze-large
goal: [7, 9]
reward_shift: -1
prior: waypoints
prior_steps: 300_000

method: explore
use_rnd_online: true
coeff: 3.0
bc_coeff: 0.1
policy_tau: 0.002
by_method:
  naive: {bc_coeff: 0.1}
  oracle: {bc_coeff: 0.1}
  supe:
    offline_relabel_type: min
    learning_rate: 1e-3
    policy_tau: 0.005
    rnd_learning_rate: 3e-4
    kl_coef: 0.3
    vae_hidden_dims: [128, 128]
    vae_encoder_dims: [32]
    vae_steps: 20_000
    vae_batch_size: 128
    vae_learning_rate: 1e-3

seed: 0
max_steps: 170_000
start_training: 2000
labeler_start: 2000
standardize_observations: true
best_rows: 4
hidden_dims: [128, 128]
rnd_features: 64
num_qs: 2
num_min_qs: 2
utd_ratio: 1
batch_size: 128
learning_rate: 5e-4
rnd_learning_rate: 1e-4
discount: 0.995
tau: 0.02
init_temperature: 0.05

eval_every: 10_000
eval_episodes: 20
threads: 1
