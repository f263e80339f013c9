# ViSkill's skills and then their chain, on the latch and on Fetch: 6 runs.
sweep:
  - {preset: [viskill-latch], seed: [0, 1, 2]}
  - {preset: [viskill-fetch], seed: [11, 12, 13]}
expect:
  # At step 7,500 the skills are learned, and the subgoals are still the default ones.
  - {runs: &latch {preset: viskill-latch}, figure: evaluation.skill_approach@7500, at_least: 0.9}
  - {runs: *latch, figure: evaluation.skill_enter@7500, at_least: 0.9}
  - {runs: *latch, figure: evaluation.success@7500, at_most: 0.5}
  - {runs: *latch, figure: final_success, of: median, at_least: 0.8}
