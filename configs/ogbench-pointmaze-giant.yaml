# OGBench's giant point maze at the paper's AntMaze settings. Needs an accelerator.
env: ogbench/pointmaze-giant
prior: ogbench_maze/pointmaze-giant-navigate

method: explore
labelers: learner

seed: 0
max_steps: 300_000
num_min_qs: 1
