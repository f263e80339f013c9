# MEGA with an ant in the U maze, at the paper's settings.
env: d4rl/antmaze-umaze
max_episode_steps: 500
prior: null

method: mega
first_visit_succ: true
success_at: any  # The policy never learns to stay at its goal, so the first visit counts.
by_method:
  her: &first_visit {success_at: any}
  omega: *first_visit
  her_prior: *first_visit
  mega_prior: *first_visit
  omega_prior: *first_visit
gamma: 0.99
go_eexplore: 0.01
optimize_every: 2

seed: 0
max_steps: 10_000_000

eval_at_start: true
eval_every: 5000
eval_episodes: 30
checkpoint_every: 5000
