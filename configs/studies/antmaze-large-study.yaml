# SUPE, ExPLORe and novelty alone with the ant in the large maze: 9 runs.
sweep:
  - preset: [antmaze-large-cpu]
    method: [supe, explore, online_rnd]
    seed: [11, 12, 13]
expect:
  - {runs: {method: supe}, figure: held_step, at_most: 150_000}
