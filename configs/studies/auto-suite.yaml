# `supe_counts` on a point, an ant, a hand and an arm, with seeds that it was not tuned on: 21 runs.
sweep:
  - &point
    preset: [pointmaze-large]
    method: [supe_counts]
    goal: [[7, 1], [7, 4], [7, 10]]
    max_steps: [20_000]
    eval_every: [2000]
    eval_episodes: [20]
    seed: [31, 32, 33]
  - &body
    preset: [antmaze-medium-cpu]
    method: [supe_counts]
    max_steps: [40_000]
    eval_every: [5000]
    seed: [31, 32, 33]
  - {<<: *body, preset: [antmaze-large-cpu], max_steps: [90_000], eval_every: [10_000]}
  - {<<: *body, preset: [door-cpu], max_steps: [30_000]}
  - {preset: [auto-cube], method: [supe_counts], seed: [31, 32, 33]}
expect:
  - &held {runs: {preset: pointmaze-large}, figure: held_step, of: median, at_most: 8000}
  - {<<: *held, runs: {preset: antmaze-medium-cpu}, at_most: 25_000}
  - {<<: *held, runs: {preset: antmaze-large-cpu}, at_most: 70_000}
  - {<<: *held, runs: {preset: door-cpu}, at_most: 20_000}
  - {<<: *held, runs: {preset: auto-cube}, at_most: 100_000}
  - {figure: late_success, of: mean, at_least: 0.85}
