format_version: 1
env: chain/latch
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
method: viskill
from_run:
seed: 0
max_steps: 250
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
eval_every: 250
eval_at_start: false
eval_episodes: 2
log_every: 100
checkpoint_every: 100
keep_checkpoints: 1
keep_best: true
node_timeout: 300.0
stall_timeout: 45.0
max_restarts: 3
private_network: false
tensorboard: false
wandb_project:
sl_agent: dex
goal_radius:
hidden_dims:
- 8
batch_size: 8
discount: 0.99
reward_scale: 1.0
n_seed_steps: 50
workers: 1
update_epoch: 2
actor_lr: 0.003
critic_lr: 0.003
soft_target_tau:
noise_eps:
sampler_type:
sampler_k: 4.0
norm_eps: 0.01
aux_weight: 5.0
p_dist: 2.0
k: 5
skill_steps: 100
skills:
ckpt_episode: latest
update_sl_agent: false
sc_agent: sac
sc_update_epoch: 2
sc_actor_lr: 0.003
sc_critic_lr: 0.003
sc_soft_target_tau: 0.005
raw_env_reward: true
use_demo_buffer: true
normalize: false
init_temperature: 0.1
temp_lr: 0.0001
lam: 1.0
n_action_samples: 1
policy_delay: 30
sc_noise_eps: 0.01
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
  source: chain.yaml
  overrides:
    method: viskill
    threads: 1
    max_steps: 250
    eval_every: 250
    eval_episodes: 2
    log_every: 100
    checkpoint_every: 100
    replay_capacity: 2000
    prior_steps: 300
    hidden_dims:
    - 8
    batch_size: 8
    update_epoch: 2
    n_seed_steps: 50
    skill_steps: 100
    sc_update_epoch: 2
    keep_checkpoints: 1
  launch: single
  prior_fingerprint: f0420cbcf149d3a4
