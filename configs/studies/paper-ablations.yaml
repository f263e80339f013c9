# The paper's filters on the prior data, on the medium and large AntMazes: 330 runs.
sweep:
  - &both
    preset: [antmaze-medium-diverse, antmaze-large-diverse]
    seed: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
    eval_episodes: [100]
    device: [gpu]
  - <<: *both
    prior_region: [right, bottom, no_corner, stripes, checkers]
  - <<: *both
    preset: [antmaze-large-diverse]
    prior_region: [subopt]
  - <<: *both
    prior_direction: [southwest, northeast]
  - <<: *both
    prior_direction: [null, southwest]
    prior_share: [0.1, 0.01, 0.001, 0.0001]
