# MEGA in Sibling Rivalry's 10 x 10 point maze, at the paper's settings.
env: maze/thin-large
prior: waypoints  # For the methods that end in _prior.

method: mega
first_visit_succ: true
success_at: any  # The policy never learns to stay at its goal, so the first visit counts.
by_method:
  her: &first_visit {success_at: any}
  omega: *first_visit
  her_prior: *first_visit
  mega_prior: *first_visit
  omega_prior: *first_visit

seed: 0
max_steps: 2_500_000

eval_at_start: true
eval_every: 5000
eval_episodes: 30
checkpoint_every: 5000
