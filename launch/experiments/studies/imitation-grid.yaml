# Four ways to imitate the script in MiniGrid: 12 runs.
sweep:
  - preset: [bc-minigrid, bco-minigrid, gail-minigrid, gaifo-minigrid]
    seed: [0, 1, 2]
expect:
  - {figure: final_success, at_least: 0.9}
  - {figure: evaluation.episode_length, at_most: 6}
  - {runs: {method: bco}, figure: learner.inverse_accuracy, at_least: 0.8}
