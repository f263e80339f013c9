# Four ways to imitate the HalfCheetah expert whose episodes you give as `prior`: 12 runs.
sweep:
  - preset: [halfcheetah-cpu]
    method: [bc, bco, gail_sac, gaifo_sac]
    seed: [11, 12, 13]
