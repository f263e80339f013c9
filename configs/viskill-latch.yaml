# Learn two skills for a point, and then where the first must end so that the second can succeed.
env: chain/latch
prior: scripted
prior_steps: 1250  # 50 demonstrations of each subtask.

method: viskill
skill_steps: 7500  # About 300 episodes of each.
sc_agent: sac
sc_actor_lr: 1e-3
sc_critic_lr: 1e-3
temp_lr: 1e-3
workers: 1
hidden_dims: [64, 64]

seed: 0
max_steps: 32_500

eval_every: 2500
eval_episodes: 100
log_every: 500
checkpoint_every: 2500
threads: 1
