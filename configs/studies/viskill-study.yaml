# ViSkill's skills and then their chain, on the latch and on Fetch: 6 runs.
sweep:
  - {preset: [viskill-latch], seed: [0, 1, 2]}
  - {preset: [viskill-fetch], seed: [11, 12, 13]}
