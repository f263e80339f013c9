# The paper's eight methods on the six AntMazes: 480 runs.
sweep:
  - preset:
      - antmaze-umaze
      - antmaze-umaze-diverse
      - antmaze-medium-play
      - antmaze-medium-diverse
      - antmaze-large-play
      - antmaze-large-diverse
    method: [explore, naive, naive_bc, min_reward, oracle, online, online_rnd, jsrl]
    seed: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
    eval_episodes: [100]
    device: [gpu]
