# SUNRISE on the model-based benchmark's cheetah, with small networks. Minutes on one core.
env: mbbl/cheetah
prior: null

method: sunrise
num_ensemble: 5
inference_type: 1.0
temperature: 5.0

seed: 0
max_steps: 40_000
hidden_dims: [64, 64]
batch_size: 128
learning_rate: 1e-3
reward_scale: 0.1
tau: 0.02

eval_every: 5000
eval_episodes: 3
checkpoint_every: 20_000
threads: 1
