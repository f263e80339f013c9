# `scout` on the built-in arm and hand, with seeds that it was not tuned on: 10 runs.
sweep:
  - &cube
    preset: [auto-cube]
    method: [scout]
    max_steps: [40_000]
    eval_every: [5000]
    seed: [61, 62, 63, 64, 65]
  - {<<: *cube, preset: [door-cpu], max_steps: [20_000]}
