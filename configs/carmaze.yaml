# Drive a car to a hidden goal in the medium maze. Small networks: minutes on two cores.
env: maze/car-medium
goal: [6, 6]
prior: waypoints

method: explore
use_rnd_online: true
coeff: 30.0
rnd_learning_rate: 7e-5

seed: 0
max_steps: 80_000
start_training: 1000
labeler_start: 1000
hidden_dims: [64, 64]
rnd_features: 64
num_qs: 2
num_min_qs: 1
utd_ratio: 2
batch_size: 128
learning_rate: 1e-3
discount: 0.995
tau: 0.02
init_temperature: 0.1

eval_every: 5000
checkpoint_every: 10_000
log_every: 500
threads: 1
