# `auto` in mazes, where it chooses `planner`, with seeds that it was not tuned on: 30 runs.
sweep:
  - preset: [pointmaze-large]
    method: [auto]
    goal: [[7, 1], [7, 4], [7, 10]]
    max_steps: [10_000]
    eval_every: [1000]
    eval_episodes: [10]
    seed: [101, 102, 103, 104, 105]
  - &ant
    preset: [antmaze-medium-cpu]
    method: [auto]
    max_steps: [20_000]
    eval_every: [5000]
    seed: [101, 102, 103, 104, 105]
  - {<<: *ant, preset: [antmaze-large-cpu], max_steps: [30_000]}
  - <<: *ant
    preset: [ogbench-antmaze-giant]
    prior: [waypoints]
    prior_steps: [500_000]
    max_steps: [40_000]
    eval_every: [10_000]
    eval_episodes: [20]
    threads: [1]
expect:
  - &held {runs: {preset: pointmaze-large}, figure: held_step, of: median, at_most: 6000}
  - {<<: *held, runs: {preset: antmaze-medium-cpu}, at_most: 10_000}
  - {<<: *held, runs: {preset: antmaze-large-cpu}, at_most: 15_000}
  - {<<: *held, runs: {preset: ogbench-antmaze-giant}, at_most: 60_000}
  - {runs: {preset: antmaze-large-cpu}, figure: late_success, of: mean, at_least: 0.95}
  - {figure: held_step, of: 4, at_most: 60_000}
