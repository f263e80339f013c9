method: explore
env: toys:Corridor
prior: random
prior_steps: 2000
min_reward: -1

max_steps: 600
start_training: 200
labeler_start: 200
hidden_dims: [16, 16]
rnd_features: 8
num_qs: 2
num_min_qs: 1
utd_ratio: 2
batch_size: 32
learning_rate: 3e-3
tau: 0.05
discount: 0.9
init_temperature: 0.1
bc_pretrain_steps: 100

prior_window: 512
relabel_ratio: 8
max_label_lag: 64
eval_every: 200
eval_episodes: 5
log_every: 100
checkpoint_every: 300
threads: 1
