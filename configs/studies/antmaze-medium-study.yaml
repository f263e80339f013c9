# ExPLORe, SUPE and three baselines with the ant in the medium maze: 15 runs.
sweep:
  - preset: [antmaze-medium-cpu]
    method: [explore, supe, naive, online_rnd, oracle]
    seed: [11, 12, 13]
expect:
  - {runs: {method: explore}, figure: held_step, at_most: 250_000}  # Missed today.
  - {runs: {method: supe}, figure: held_step, at_most: 50_000}
  - &ahead {runs: {method: explore}, against: {method: naive}, figure: coverage, clearly: above}
  - {<<: *ahead, figure: mean_success}
  - {<<: *ahead, against: {method: online_rnd}}
  - {<<: *ahead, against: {method: online_rnd}, figure: mean_success}
