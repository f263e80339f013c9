format_version: 1
env: toys:Corridor
env_kwargs: {}
max_episode_steps:
observation_keys:
reward_shift: 0.0
control_hz:
reward_classifier:
classifier_threshold: 0.9
goal:
start:
- 1
- 1
action_repeat: 1
pixels: false
frame_stack: 1
depth_keys:
depth_range:
noise_flag: false
success_at: any
first_visit_done: false
show_goal: false
achieved_goal:
goal_rollouts: false
subtasks:
gw_mode: flat
gw_card_dirs: false
gw_goal_info: false
prior: random
prior_weights:
prior_split:
prior_download: false
prior_reader:
prior_steps: 300
prior_seed: 0
prior_rename: {}
prior_observation_keys:
prior_action_keys:
prior_flatten: false
prior_frame:
prior_action_range:
prior_rewards: true
prior_actions: true
prior_labels: none
prior_successes:
prior_success_rewards:
prior_first:
prior_top_return:
prior_episodes:
traj_frac: 1.0
prior_share: 1.0
prior_region:
prior_cut:
- 20.0
- 10.0
prior_stripe_width: 5.0
prior_direction:
prior_columns:
method: auto
from_run:
seed: 0
max_steps: 100
actors: 1
envs_per_actor: 1
labelers: learner
replay_capacity: 2000
chunk_length:
prior_window: 32768
prior_memory_mb: 2000.0
relabel_ratio: 64
max_label_lag: 256
device: auto
learner_devices: 1
labeler_device: cpu
threads: 1
matmul_precision:
eval_every: 100
eval_at_start: false
eval_episodes: 2
log_every: 100
checkpoint_every: 10000
keep_checkpoints: 1
keep_best: false
node_timeout: 300.0
stall_timeout: 45.0
max_restarts: 3
private_network: false
tensorboard: false
wandb_project:
start_training: 40
utd_ratio: 4
batch_size: 8
hidden_dims:
- 8
discount: 0.98
tau: 0.05
learning_rate: 0.001
init_temperature: 0.03
target_entropy:
backup_entropy: false
num_qs: 2
num_min_qs: 1
critic_residual: false
critic_dropout: 0.0
critic_weight_decay: 0.0
encoder_channels:
- 32
- 64
- 128
- 256
encoder_features: 50
crop_padding: 4
compute_dtype: float32
policy_tau: 1.0
bc_coeff: 0.0
skill_horizon: 2
coeff: 1.0
tile_width: 4.0
online_bonus: true
fade_bonus: true
best_rows: 4
skills: held
aux_weight:
vae_steps: 10000
kl_coef: 0.3
slow_tiles: true
standardize_observations: true
normalize_rewards: true
versions:
  python: 3.10.13
  acme-explore: 0.1.0
  dm-acme: 0.4.0
  dm-launchpad: 0.5.0
  dm-reverb: 0.7.0
  jax: 0.6.2
  dm-haiku: 0.0.17
  optax: 0.2.9
  numpy: 1.26.4
  tensorflow: 2.8.4
  tensorflow-datasets: 4.9.0
  gym: 0.26.2
  gymnasium: 1.4.0
  gymnasium-robotics: 1.4.2
  mujoco: 3.2.7
origin:
  source: task.yaml
  overrides:
    method: auto
    threads: 1
    max_steps: 100
    eval_every: 100
    eval_episodes: 2
    log_every: 100
    replay_capacity: 2000
    prior_steps: 300
    start_training: 40
    hidden_dims:
    - 8
    batch_size: 8
    keep_checkpoints: 1
    prior: random
    env: toys:Corridor
    skills: held
    skill_horizon: 2
  launch: single
  prior_fingerprint: 7574130b102ed403
  folder: /tmp/lab
