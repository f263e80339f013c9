# ExPLORe, SUPE and three baselines on Adroit's door: 15 runs.
sweep:
  - preset: [door-cpu]
    method: [explore, supe, online_rnd, oracle, bc]
    seed: [11, 12, 13]
