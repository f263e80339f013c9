# SUNRISE on the pendulum, and under ExPLORe's relabeling against each alone: 12 runs.
sweep:
  - preset: [sunrise-pendulum]
    seed: [0, 1, 2]
  - preset: [pointmaze-large]
    method: [sunrise_explore, sunrise, explore]
    max_steps: [25_000]
    seed: [0, 1, 2]
