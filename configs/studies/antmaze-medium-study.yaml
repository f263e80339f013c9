# ExPLORe, SUPE and three baselines with the ant in the medium maze: 15 runs.
sweep:
  - preset: [antmaze-medium-cpu]
    method: [explore, supe, naive, online_rnd, oracle]
    seed: [11, 12, 13]
