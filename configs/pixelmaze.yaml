# Find a hidden goal in the U maze from 25 x 25 images alone. Minutes on two cores.
env: maze/pixels-umaze
pixels: true
frame_stack: 2
prior: waypoints
prior_steps: 20_000

method: explore
use_icvf: true
icvf_steps: 2000
coeff: 15.0

seed: 0
max_steps: 6000
start_training: 500
labeler_start: 500
encoder_channels: [8, 16]
encoder_features: 32
crop_padding: 1
hidden_dims: [64, 64]
rnd_features: 64
num_qs: 2
num_min_qs: 1
utd_ratio: 1
batch_size: 64
learning_rate: 1e-3
discount: 0.97
tau: 0.02
init_temperature: 0.1

prior_window: 8192
relabel_ratio: 16
eval_every: 1000
checkpoint_every: 2000
log_every: 500
threads: 1
