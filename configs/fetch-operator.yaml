# A simulated arm at a fixed rate, with a dozen demonstrations and a scripted operator, as in HIL-SERL.
env: fetch/pick-and-place
env_kwargs: {operator: true}
control_hz: 100  # Ten times a real arm's, so that a run takes minutes.
observation_keys: [observation, desired_goal]
prior: scripted
prior_steps: 200

method: oracle
bc_coeff: 0.3
policy_tau: 0.01

seed: 0
max_steps: 20_000
start_training: 200
standardize_observations: true
hidden_dims: [128, 128]
num_qs: 2
num_min_qs: 2
utd_ratio: 1
batch_size: 128
learning_rate: 1e-3
discount: 0.97
tau: 0.02
init_temperature: 0.05

eval_every: 2000
eval_episodes: 20
checkpoint_every: 2000
log_every: 500
threads: 1
