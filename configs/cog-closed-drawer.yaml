# COG's closed drawer from pixels, at the paper's settings. Needs roboverse and an accelerator.
env: cog/closed-drawer
pixels: true
prior:
  - ~/.datasets/cog/closed_drawer_prior.npy
  - ~/.datasets/cog/drawer_task.npy
prior_first: 0.01

method: explore
labelers: learner
use_icvf: true
by_method:
  jsrl: {bc_pretrain_rollin: 0.5}
  naive_bc: {use_icvf: false}
  min_reward: {use_icvf: false}

seed: 0
max_steps: 500_000
hidden_dims: [256, 256]
num_min_qs: 1
utd_ratio: 1
init_temperature: 0.1
bc_pretrain_steps: 100_000
eval_every: 5000
eval_episodes: 100
