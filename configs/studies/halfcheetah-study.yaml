# Four ways to imitate the HalfCheetah expert whose episodes you give as `prior`: 15 runs.
sweep:
  - &all
    preset: [halfcheetah-cpu]
    method: [bc, bco, gail_sac, gaifo_sac]
    seed: [11, 12, 13]
  - {<<: *all, method: [bco], bco_action_noise: [0.0]}
