# HER on Fetch's push, at the settings of MEGA's benchmark for it.
env: FetchPush-v4
prior: null

method: her
her: futureactual_2_2
optimize_every: 2
target_network_update_freq: 10
warm_up: 5000
initial_explore: 10_000
action_l2_regularization: 0.01
grad_value_clipping: null
eexplore: 0.2
replay_capacity: 2_500_000

seed: 0
max_steps: 1_000_000

eval_at_start: true
eval_every: 5000
eval_episodes: 30
checkpoint_every: 5000
