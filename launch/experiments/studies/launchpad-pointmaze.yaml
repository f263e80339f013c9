# ExPLORe and three baselines in the large point maze. For --launch local_mp: 25 runs.
sweep:
  - &seeds {preset: [pointmaze-large], method: [explore], seed: [0, 1, 2, 3, 4]}
  - {<<: *seeds, labelers: [learner]}
  - {<<: *seeds, method: [naive, online, oracle]}
expect:
  - {runs: &explore {method: explore, labelers: nodes}, figure: first_success_step, at_most: 40_000}
  - {runs: *explore, figure: final_success, of: 4, at_least: 0.8}
  - &ahead {runs: *explore, against: {method: naive}, figure: learner.coverage@15000, clearly: above}
  - {<<: *ahead, against: {method: online}}
  - &no_worse
    runs: *explore
    against: {method: explore, labelers: learner}
    figure: learner.coverage@15000
    not_clearly: below
  - {<<: *no_worse, figure: final_success}
  - {<<: *no_worse, figure: first_success_step, not_clearly: above}
  - {<<: *no_worse, figure: solved_step, not_clearly: above}
