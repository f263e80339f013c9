# D4RL's AntMaze medium-play at the paper's settings. Needs an accelerator.
env: d4rl/antmaze-medium
reward_shift: -1
prior: d4rl_antmaze_v2/medium-play
prior_cut: [10, 10]

method: explore
labelers: learner
by_method:
  supe: {offline_relabel_type: min}

seed: 0
max_steps: 300_000
num_min_qs: 1
