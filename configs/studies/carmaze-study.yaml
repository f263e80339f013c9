# Where control is hard, prior data against novelty alone: 9 runs.
sweep:
  - preset: [carmaze]
    method: [explore, online_rnd]
    seed: [0, 1, 2]
  - preset: [carmaze]
    method: [online_rnd]
    coeff: [8]  # This method's best value in tuning.
    seed: [0, 1, 2]
