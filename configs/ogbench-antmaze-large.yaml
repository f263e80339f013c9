# OGBench's large ant maze at the paper's AntMaze settings. Needs an accelerator.
env: ogbench/antmaze-large
prior: ogbench_maze/antmaze-large-navigate

method: explore
labelers: learner
by_method:
  supe: {offline_relabel_type: min}

seed: 0
max_steps: 300_000
num_min_qs: 1
