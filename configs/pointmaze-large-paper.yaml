# The large point maze at the paper's AntMaze settings. Needs an accelerator.
env: PointMaze_Large-v3
start: [1, 1]
goal: [7, 1]
max_episode_steps: 600
prior: waypoints
prior_steps: 1_000_000

method: explore
labelers: learner  # On the learner's accelerator.

seed: 0
max_steps: 300_000
num_min_qs: 1
