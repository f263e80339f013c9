# SUNRISE with five members on the model-based benchmark's walker2d.
env: mbbl/walker2d
prior: null

method: sunrise
num_ensemble: 5
inference_type: 1.0

seed: 0
max_steps: 211_000
eval_every: 1000
eval_episodes: 1
