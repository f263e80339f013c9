# `supe_counts` in other units, and with useless data: 21 runs. `make learning` shows what it needs.
sweep:
  - &plain
    preset: [pointmaze-large]
    method: [supe_counts]
    goal: [[7, 4]]
    max_steps: [20_000]
    eval_every: [2000]
    eval_episodes: [20]
    seed: [31, 32, 33]
  - &other
    <<: *plain
    env: ["toys:MazeInOtherUnits"]
    env_kwargs.goal: [[7, 4]]
    env_kwargs.scale: [100]
    goal: [null]
    prior: [maze-data]
    prior_frame:
      - observation_matrix: [[100, 0, 0, 0], [0, 100, 0, 0], [0, 0, 100, 0], [0, 0, 0, 100]]
    standardize_observations: [true, false]
  - <<: *other
    env_kwargs.scale: [1]
    env_kwargs.step_reward: [0]
    env_kwargs.goal_reward: [10]
    prior_frame: [null]
    standardize_observations: [true]
    normalize_rewards: [true, false]
  - {<<: *plain, goal: [[7, 1]], prior: [random], prior_steps: [20_000]}
  - {<<: *plain, goal: [[7, 1]], method: [online_rnd]}
expect:
  - &as_good
    runs: &large {env_kwargs.scale: 100, standardize_observations: true}
    against: {goal: [7, 4]}
    figure: held_step
    not_clearly: above
  - {<<: *as_good, runs: &paid {env_kwargs.scale: 1, normalize_rewards: true}}
  - {<<: *as_good, runs: {prior: random}, against: {method: online_rnd}}
  - &sooner
    runs: *large
    against: {env_kwargs.scale: 100, standardize_observations: false}
    figure: held_step
    of: mean
    at_most: 0.99
  - {<<: *sooner, runs: *paid, against: {env_kwargs.scale: 1, normalize_rewards: false}}
