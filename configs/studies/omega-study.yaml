# OMEGA against plain HER in the maze of MEGA's paper, at that paper's size: 6 runs.
sweep:
  - preset: [mega-pointmaze]
    method: [omega, her]
    max_steps: [260_000]
    eval_every: [10_000]
    checkpoint_every: [100_000]
    seed: [11, 12, 13]
    device: [gpu]
