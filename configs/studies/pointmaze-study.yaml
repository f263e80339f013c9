# Eight methods on three goals of the large point maze, and three filters on the prior: 81 runs.
sweep:
  - &seeds
    preset: [pointmaze-large]
    seed: [0, 1, 2]
  - <<: *seeds
    method: [explore, naive, naive_bc, min_reward, oracle, online, online_rnd, jsrl]
    goal: [[7, 1], [7, 4], [7, 10]]
  - <<: *seeds
    prior_share: [0.01]
  - <<: *seeds
    prior_region: [[[-2, null, null, null], [null, null, 0, null]]]  # All but the goal's corner.
  - <<: *seeds
    prior_direction: [northeast]  # The goal is the maze's southwestern corner.
