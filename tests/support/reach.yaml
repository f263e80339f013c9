env: toys:Reach
method: her
prior: random
prior_steps: 1000

max_steps: 2000
warm_up: 200
initial_explore: 200
future_warm_up: 0
layers: [32, 32]
batch_size: 64
gamma: 0.8
actor_lr: 3e-3
critic_lr: 3e-3
target_network_update_freq: 1
kde_samples: 100
num_sampled_ags: 10

eval_every: 1000
eval_episodes: 20
log_every: 100
checkpoint_every: 300
threads: 1
