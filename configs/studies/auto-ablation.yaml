# `supe_counts` without each of its parts, and with `fade_bonus`, on a point, an ant and a hand: 63 runs.
sweep:
  - &whole
    preset: [pointmaze-large]
    method: [supe_counts]
    max_steps: [20_000]
    eval_every: [2000]
    eval_episodes: [20]
    goal: [[7, 4], [7, 10]]
    seed: [31, 32, 33]
  - {<<: *whole, skill_horizon: [1]}
  - {<<: *whole, coeff: [0.0]}
  - {<<: *whole, online_bonus: [false]}
  - {<<: *whole, fade_bonus: [true]}
  - {<<: *whole, best_rows: [0]}
  - {<<: *whole, utd_ratio: [2]}
  - <<: *whole  # With useless data.
    goal: [[7, 1]]
    prior: [random]
    prior_steps: [20_000]
    online_bonus: [true, false]
  - &ant  # `auto-suite` has these runs with all the parts.
    preset: [antmaze-medium-cpu]
    method: [supe_counts]
    max_steps: [40_000]
    eval_every: [5000]
    seed: [31, 32, 33]
    skills: [held]
  - {<<: *ant, skills: [learned], slow_tiles: [false]}
  - {<<: *ant, skills: [learned], online_bonus: [false]}
  - {<<: *ant, skills: [learned], fade_bonus: [true]}
  - {<<: *ant, preset: [door-cpu], max_steps: [30_000], skills: [learned], fade_bonus: [true]}
