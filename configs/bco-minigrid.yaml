# Clone a script that walks to the goal of a small grid, from its observations alone.
env: MiniGrid-Empty-Random-6x6-v0
gw_mode: img
gw_card_dirs: true
max_episode_steps: 30
prior: scripted
prior_steps: 640  # About 200 episodes.

method: bco
num_processes: 8
bco_expl_steps: 5000
bco_inv_epochs: 20
bco_inv_eval_holdout: 0.1
bc_pre_num_epochs: 100

seed: 0
max_steps: 5000

eval_every: 5000
eval_episodes: 100
log_every: 1000
checkpoint_every: 5000
threads: 1
