format_version: 1
env: toys:Reach
env_kwargs: {}
max_episode_steps:
observation_keys:
reward_shift: 0.0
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
success_at: last
first_visit_done: false
show_goal: true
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
method: omega
from_run:
seed: 0
max_steps: 160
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
eval_every: 160
eval_at_start: false
eval_episodes: 2
log_every: 100
checkpoint_every: 100
keep_checkpoints: 1
keep_best: false
node_timeout: 300.0
stall_timeout: 45.0
max_restarts: 3
private_network: false
tensorboard: false
wandb_project:
modalities:
- observation
goal_modalities:
- desired_goal
goal_radius:
alg: ddpg
layers:
- 8
activ: gelu
layer_norm:
normalizer: true
gamma: 0.8
actor_lr: 0.003
critic_lr: 0.003
actor_weight_decay: 0.0
critic_weight_decay: 0.0
grad_value_clipping: 5.0
action_l2_regularization: 0.1
batch_size: 16
warm_up: 40
optimize_every: 1
target_network_update_frac: 0.05
target_network_update_freq: 1
td3_noise: 0.1
td3_noise_clip: 0.3
td3_delay: 2
entropy_coef: 0.2
initial_explore: 40
action_noise: 0.1
noise_type: gaussian
varied_action_noise: false
eexplore: 0.1
go_eexplore: 0.1
go_reset_percent: 0.0
her: rfaab_1_4_3_1_1
future_warm_up: 60
first_visit_succ: false
sparse_reward_shaping: 0.0
reward_module: env
prioritized_mode: uniform
epoch_len: 5000
ag_curiosity: minkde
num_sampled_ags: 10
alpha: -1.0
kde_kernel: gaussian
bandwidth: 0.1
kde_samples: 32
no_cutoff: false
initial_cutoff: -3.0
cutoff_success_threshold:
- 0.3
- 0.7
transition_to_dg: true
curiosity_beta: -3.0
keep_dg_percent: 0.0
dg_score_multiplier: 1.0
overshoot_goal_percent: 0.0
direct_overshoots: false
succ_oe: 250
succ_bs: 100
succ_hl: 200
save_embeddings: true
offline_ratio: 0.0
prior_goal_share: 0.0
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
  source: reach.yaml
  overrides:
    method: omega
    threads: 1
    max_steps: 160
    eval_every: 160
    eval_episodes: 2
    log_every: 100
    checkpoint_every: 100
    replay_capacity: 2000
    prior_steps: 300
    warm_up: 40
    initial_explore: 40
    layers:
    - 8
    batch_size: 16
    kde_samples: 32
    future_warm_up: 60
    keep_checkpoints: 1
  launch: single
  prior_fingerprint:
