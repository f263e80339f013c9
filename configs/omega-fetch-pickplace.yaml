# OMEGA on Fetch's pick-and-place, at the paper's settings.
env: FetchPickAndPlace-v4
prior: null

method: omega
her: rfaab_1_5_2_1_1
optimize_every: 4

seed: 0
max_steps: 5_000_000

eval_at_start: true
eval_every: 5000
eval_episodes: 30
checkpoint_every: 5000
