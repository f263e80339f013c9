# `auto` without each of its parts, on a point and on an ant: 48 runs.
sweep:
  - &whole
    preset: [pointmaze-large]
    method: [auto]
    max_steps: [20_000]
    eval_every: [2000]
    eval_episodes: [20]
    goal: [[7, 4], [7, 10]]
    seed: [31, 32, 33]
  - {<<: *whole, skill_horizon: [1]}
  - {<<: *whole, coeff: [0.0]}
  - {<<: *whole, online_bonus: [false]}
  - {<<: *whole, fade_bonus: [false]}
  - {<<: *whole, best_rows: [0]}
  - {<<: *whole, utd_ratio: [2]}
  - &ant  # `auto-suite` has these runs with all the parts.
    preset: [antmaze-medium-cpu]
    method: [auto]
    max_steps: [40_000]
    eval_every: [5000]
    seed: [31, 32, 33]
    skills: [held]
  - {<<: *ant, skills: [learned], slow_tiles: [false]}
