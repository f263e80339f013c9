# OGBench's giant ant maze at the paper's AntMaze settings. Needs an accelerator.
env: ogbench/antmaze-giant
prior: ogbench_maze/antmaze-giant-navigate

method: explore
labelers: learner
by_method:
  supe: {offline_relabel_type: min}

seed: 0
max_steps: 300_000
num_min_qs: 1
