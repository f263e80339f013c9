# The paper's eight methods on the three Adroit tasks, and two without relocate's resets: 260 runs.
sweep:
  - &all
    preset: [adroit-pen, adroit-door, adroit-relocate]
    method: [explore, naive, naive_bc, min_reward, oracle, online, online_rnd, jsrl]
    seed: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
    eval_episodes: [100]
    device: [gpu]
  - <<: *all
    preset: [adroit-relocate]
    method: [explore, naive]
    reset_rm_every: [null]
