# GAIfO on a script that walks to the goal of a small grid.
env: MiniGrid-Empty-Random-6x6-v0
gw_mode: img
gw_card_dirs: true
max_episode_steps: 30
prior: scripted
prior_steps: 640  # About 200 episodes.

method: gaifo
num_processes: 8
normalize_env: false
disc_lr: 1e-3
# Once the policy is near deterministic, advantages are noise, and a full step can ruin the policy.
entropy_coef: 0.05
linear_lr_decay: true

seed: 0
max_steps: 100_000

eval_every: 20_000
eval_episodes: 100
log_every: 5000
checkpoint_every: 20_000
threads: 1
