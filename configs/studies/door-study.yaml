# ExPLORe, SUPE and three baselines on Adroit's door: 15 runs.
sweep:
  - preset: [door-cpu]
    method: [explore, supe, online_rnd, oracle, bc]
    seed: [11, 12, 13]
expect:
  - {runs: {method: explore}, figure: held_step, at_most: 400_000}  # Missed today.
  - {runs: {method: supe}, figure: held_step, at_most: 40_000}
