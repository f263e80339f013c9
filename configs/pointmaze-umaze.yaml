# Find a hidden goal in the U maze. A file given as prior is read in D4RL's maze2d frame.
env: PointMaze_UMaze-v3
start: [1, 1]
goal: [3, 1]
max_episode_steps: 300
prior: waypoints
prior_steps: 20_000
prior_frame: maze2d  # Set it to null for data recorded in Gymnasium.

method: explore
use_rnd_online: true
coeff: 5.0
rnd_learning_rate: 7e-5  # At a higher rate, RND forgets old states and the agent returns to them.

seed: 0
max_steps: 15_000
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

eval_every: 1000
checkpoint_every: 5000
log_every: 500
threads: 1
