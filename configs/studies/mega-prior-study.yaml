# MEGA with prior data against each alone, in the 10 x 10 maze with small networks: 9 runs.
sweep:
  - preset: [mega-pointmaze]
    method: [mega_prior, mega, her_prior]
    seed: [0, 1, 2]
    max_steps: [100_000]
    layers: [[64, 64]]
    activ: [relu]
    layer_norm: [false]
    batch_size: [256]
    optimize_every: [2]
    kde_samples: [2000]
    eval_every: [10_000]
    threads: [1]
