# Clone a script that walks to the goal of a small grid.
env: MiniGrid-Empty-Random-6x6-v0
gw_mode: img
gw_card_dirs: true
max_episode_steps: 30
prior: scripted
prior_steps: 640  # About 200 episodes.

method: bc
bc_num_mini_batches: 100

seed: 0
max_steps: 10

eval_every: 5
eval_episodes: 100
log_every: 1
checkpoint_every: 5
threads: 1
