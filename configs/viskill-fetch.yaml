# Fetch reaches, grasps and places a block: three skills and their chain, with small networks.
env: chain/fetch
prior: scripted
prior_steps: 4000  # 100 demonstrations of each subtask.

method: viskill
skill_steps: 12_000
workers: 2
hidden_dims: [128, 128]
normalize: true
sc_actor_lr: 1e-3
sc_critic_lr: 1e-3

seed: 0
max_steps: 18_000

eval_every: 6000
eval_episodes: 30
log_every: 1000
checkpoint_every: 4000
threads: 1
