# Fetch's pick-and-place, from demonstrations such as those of OpenAI Baselines. For one core.
env: FetchPickAndPlace-v4
success_at: last
prior: null  # Give your demonstrations.
# The usual script shuts the gripper with -0.005, which any noise would undo. It is read as -1.
prior_action_range: [[-1, -1, -1, -0.005], [1, 1, 1, 0.005]]

method: auto

seed: 0
max_steps: 30_000

eval_every: 2500
eval_episodes: 20
threads: 1
