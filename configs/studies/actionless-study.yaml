# ExPLORe from data without actions, beside ExPLORe and no data, in the large maze: 9 runs.
sweep:
  - preset: [pointmaze-large]
    method: [explore_bco, explore, online]
    seed: [0, 1, 2]
