# DEX on Fetch's pick-and-place, with small networks.
env: FetchPickAndPlace-v4
prior: null  # Give your demonstrations.
# The usual script shuts the gripper with -0.005, which any noise would undo. It is read as -1.
prior_action_range: [[-1, -1, -1, -0.005], [1, 1, 1, 0.005]]

method: dex
workers: 1
hidden_dims: [128, 128]

seed: 0
max_steps: 40_000

eval_every: 10_000
eval_episodes: 50
log_every: 1000
checkpoint_every: 5000
threads: 1
