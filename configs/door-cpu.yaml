# Adroit's door, from generated episodes of which a third succeed. For one core.
env: adroit/door
prior: mixed
prior_steps: 30_000

method: explore
use_rnd_online: true
coeff: 2.0
bc_coeff: 0.3  # Cloning is what opens the door. With 0.02, these networks hardly ever do.
policy_tau: 0.005
by_method:
  naive: {bc_coeff: 0.3}
  oracle: {bc_coeff: 0.3}
  supe:
    max_steps: 60_000
    policy_tau: 1.0
    standardize_observations: false
    best_rows: 0
    rnd_learning_rate: 3e-4
    vae_hidden_dims: [128, 128]
    vae_encoder_dims: [32]
    vae_steps: 10_000
    vae_batch_size: 128
    vae_learning_rate: 1e-3
  bc:  # A plain clone of all the data. Its steps count updates.
    max_steps: 300
    eval_every: 100
    log_every: 10
    checkpoint_every: 100
    bc_num_mini_batches: 100
    bc_state_norm: true
    policy_hidden_dim: 128
    linear_lr_decay: true

seed: 0
max_steps: 100_000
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
learning_rate: 1e-3
rnd_learning_rate: 1e-4
tau: 0.02
init_temperature: 0.05

eval_every: 10_000
eval_episodes: 20
threads: 1
