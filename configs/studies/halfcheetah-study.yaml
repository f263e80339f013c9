# Four ways to imitate the HalfCheetah expert whose episodes you give as `prior`: 12 runs.
sweep:
  - preset: [halfcheetah-cpu]
    method: [bc, bco, gail_sac, gaifo_sac]
    seed: [11, 12, 13]
expect:
  # 0.8 of the return of the expert in docs/results.md.
  - &imitates {runs: {method: bco}, figure: final_return, at_least: 4827}
  - {<<: *imitates, runs: {method: gail_sac}}
  - {<<: *imitates, runs: {method: gaifo_sac}}
