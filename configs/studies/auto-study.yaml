# `supe_counts` beside ExPLORe and SUPE, on four goals in two point mazes: 36 runs.
sweep:
  - &large
    preset: [pointmaze-large]
    method: [explore, supe]
    goal: [[7, 1], [7, 4], [7, 10]]
    seed: [10, 11, 12]
  - &medium
    <<: *large
    env: [PointMaze_Medium-v3]
    goal: [[6, 6]]
  - {<<: *large, method: [supe_counts], max_steps: [20_000]}
  - {<<: *medium, method: [supe_counts], max_steps: [20_000]}
expect:
  - {runs: {method: supe_counts}, figure: solved_step, at_most: 20_000}
  - runs: {method: supe_counts}
    against: {method: explore}
    figure: solved_step
    of: geometric_mean
    at_most: 0.5
