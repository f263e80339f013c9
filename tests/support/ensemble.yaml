env: toys:Corridor
method: sunrise
prior: random
prior_steps: 2000
inference_type: 1

max_steps: 600
start_training: 200
hidden_dims: [16, 16]
batch_size: 64
learning_rate: 3e-3
tau: 0.05
discount: 0.9
init_temperature: 0.1

prior_window: 512
relabel_ratio: 8
eval_every: 200
eval_episodes: 5
log_every: 100
checkpoint_every: 300
threads: 1
