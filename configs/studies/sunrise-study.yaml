# SUNRISE on the pendulum, and under ExPLORe's relabeling against each alone: 19 runs.
sweep:
  - preset: [sunrise-pendulum]
    seed: [11, 12, 13, 14, 15, 16, 17, 18, 19, 20]
  - preset: [pointmaze-large]
    method: [sunrise_explore, sunrise, explore]
    max_steps: [25_000]
    seed: [0, 1, 2]
expect:
  - {runs: {preset: sunrise-pendulum}, figure: final_return, at_least: -300}
