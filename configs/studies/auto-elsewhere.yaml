# `auto` on goals, mazes, bodies and data that it was not tuned on: 14 runs.
sweep:
  - &large
    preset: [pointmaze-large]
    method: [auto]
    max_steps: [20_000]
    goal: [[1, 10], [3, 8], [5, 1], [7, 8]]
    seed: [20]
  - {<<: *large, start: [[7, 10]], goal: [[7, 1]]}
  - {<<: *large, env: [PointMaze_Medium-v3], goal: [[1, 6], [6, 1]]}
  - {<<: *large, env: [PointMaze_UMaze-v3], goal: [[3, 1]], max_episode_steps: [300]}
  - {<<: *large, goal: [[7, 10]], prior_steps: [10_000]}
  - {<<: *large, goal: [[7, 10]], prior_share: [0.5, 0.01]}
  - {preset: [carmaze], method: [auto], max_steps: [40_000], eval_episodes: [20], seed: [20]}
  - &hand
    preset: [door-cpu]
    method: [auto]
    env: [adroit/pen]
    max_steps: [40_000]
    eval_every: [5000]
    seed: [20]
  - {<<: *hand, env: [adroit/relocate], max_steps: [60_000]}
