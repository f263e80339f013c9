format_version: 1
env: toys:Corridor
env_kwargs: {}
max_episode_steps:
observation_keys:
reward_shift: 0.0
goal:
start:
- 1
- 1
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
prior_top_return:
prior_episodes:
prior_share: 1.0
prior_region:
prior_cut:
- 20.0
- 10.0
prior_stripe_width: 5.0
prior_direction:
method: explore
seed: 0
max_steps: 240
actors: 1
envs_per_actor: 1
labelers: nodes
replay_capacity: 1000000
chunk_length:
prior_window: 256
prior_memory_mb: 2000.0
relabel_ratio: 8
max_label_lag: 64
device: auto
learner_devices: 1
labeler_device: cpu
threads: 1
matmul_precision:
eval_every: 200
eval_episodes: 2
log_every: 100
checkpoint_every: 300
keep_checkpoints: 1
node_timeout: 300.0
stall_timeout: 45.0
max_restarts: 3
private_network: false
tensorboard: false
wandb_project:
start_training: 200
utd_ratio: 2
batch_size: 32
hidden_dims:
- 8
num_qs: 2
num_min_qs: 1
compute_dtype: float32
discount: 0.9
tau: 0.05
learning_rate: 0.003
init_temperature: 0.1
target_entropy:
backup_entropy: false
bc_coeff: 0.0
offline_ratio: 0.5
offline_relabel_type: pred
use_rnd_offline: true
use_rnd_online: false
coeff: 1.0
rnd_features: 8
rnd_learning_rate:
labeler_start: 200
reset_rm_every:
min_reward: -1.0
bc_pretrain_steps: 100
bc_pretrain_rollin: 0.0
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
  source: corridor.yaml
  overrides:
    max_steps: 240
    keep_checkpoints: 1
    hidden_dims:
    - 8
    prior_steps: 300
    prior_window: 256
    labelers: nodes
    eval_episodes: 2
  launch: single
  prior_fingerprint: 7574130b102ed403
