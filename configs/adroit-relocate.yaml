# Adroit relocate with a binary reward, at the paper's settings. Needs an accelerator.
env: adroit/relocate
prior:
  - ~/.datasets/awac-data/relocate2_sparse.npy
  - ~/.datasets/awac-data/relocate_bc_sparse4.npy
prior_first: 0.9

method: explore
labelers: learner
by_method:
  explore: {reset_rm_every: 1000}
  naive: {reset_rm_every: 1000}
  jsrl: {bc_pretrain_rollin: 0.5}

seed: 0
max_steps: 1_000_000
bc_pretrain_steps: 100_000
