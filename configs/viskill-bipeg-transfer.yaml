# ViSkill on SurRoL's BiPegTransfer, at the paper's settings. It needs that simulator.
env: surrol/bipeg-transfer
prior: scripted
prior_steps: 20_000  # 200 demonstrations of each subtask.

method: viskill
skill_steps: 6_000_000

seed: 0
max_steps: 7_000_000

eval_every: 40_000
eval_episodes: 80
log_every: 4000
checkpoint_every: 40_000
