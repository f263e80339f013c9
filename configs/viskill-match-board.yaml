# ViSkill on SurRoL's MatchBoard, at the paper's settings. It needs that simulator.
env: surrol/match-board
prior: scripted
prior_steps: 30_000  # 200 demonstrations of each subtask.

method: viskill
skill_steps: 8_000_000

seed: 0
max_steps: 9_000_000

eval_every: 40_000
eval_episodes: 80
log_every: 4000
checkpoint_every: 40_000
