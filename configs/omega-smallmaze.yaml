# OMEGA along a winding corridor of 16 cells. Small networks: minutes on two cores.
env: maze/thin-small
prior: waypoints  # For the methods that end in _prior.
prior_steps: 20_000

method: omega
first_visit_succ: true
success_at: any  # The policy never learns to stay at its goal, so the first visit counts.
by_method:
  her: &first_visit {success_at: any}
  mega: *first_visit
  her_prior: *first_visit
  mega_prior: *first_visit
  omega_prior: *first_visit

seed: 0
max_steps: 150_000
layers: [128, 128]
batch_size: 256
optimize_every: 2
kde_samples: 2000

eval_at_start: true
eval_every: 5000
eval_episodes: 30
checkpoint_every: 5000
threads: 1
