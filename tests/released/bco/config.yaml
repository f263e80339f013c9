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
prior: scripted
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
method: bco
from_run:
seed: 0
max_steps: 96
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
eval_every: 96
eval_at_start: false
eval_episodes: 2
log_every: 100
checkpoint_every: 60
keep_checkpoints: 1
keep_best: false
node_timeout: 300.0
stall_timeout: 45.0
max_restarts: 3
private_network: false
tensorboard: false
wandb_project:
policy_ob_key:
use_goal: false
fuse_states:
recurrent_policy: false
encoder_channels:
- 32
- 64
- 32
policy_hidden_dim: 8
policy_hidden_depth: 2
lr: 0.01
eps: 1e-05
max_grad_norm: 0.5
linear_lr_decay: false
traj_batch_size: 32
traj_val_ratio: 0.0
il_in_action_norm: false
il_out_action_norm: false
bc_state_norm: false
bc_noise: 0.0
stochastic_policy: false
num_processes: 4
bco_expl_steps: 32
bco_alpha_size: 32
bco_alpha:
bco_inv_lr: 0.01
bco_inv_epochs: 2
bco_inv_batch_size: 8
bco_inv_eval_holdout: 0.0
bc_pre_num_epochs: 1
bco_oracle_actions: false
bco_expl_load:
bco_inv_load:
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
  source: imitate.yaml
  overrides:
    method: bco
    threads: 1
    max_steps: 96
    eval_every: 96
    eval_episodes: 2
    log_every: 100
    checkpoint_every: 60
    replay_capacity: 2000
    prior_steps: 300
    policy_hidden_dim: 8
    bco_expl_steps: 32
    bco_alpha_size: 32
    bco_inv_epochs: 2
    bco_inv_batch_size: 8
    bc_pre_num_epochs: 1
    keep_checkpoints: 1
  launch: single
  prior_fingerprint: 74067c7013c57e4a
