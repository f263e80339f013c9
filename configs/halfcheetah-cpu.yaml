# An expert for HalfCheetah, and the methods that imitate it. Minutes on one core.
env: HalfCheetah-v4
prior: null  # To imitate, give the expert's demonstrations.

method: online
by_method:
  online: {hidden_dims: [128, 128], max_steps: 100_000, eval_episodes: 5}
  bc:  # Its steps count updates.
    max_steps: 100
    eval_every: 20
    log_every: 10
    checkpoint_every: 100
    bc_num_mini_batches: 100
    bc_state_norm: true
    lr: 3e-3
    linear_lr_decay: true
  bco:  # bc_state_norm would put its random steps far outside the range of the inputs.
    bco_expl_steps: 10_000
    bco_alpha_size: 10_000
    bco_inv_epochs: 20
    bc_pre_num_epochs: 100
    lr: 3e-3
    linear_lr_decay: true
  gail_sac: &adversarial
    disc_lr: 3e-4
    disc_grad_pen: 4.0
    off_policy_count: 100_000
  gaifo_sac: *adversarial

seed: 0
max_steps: 80_000
start_training: 2000
hidden_dims: [64, 64]
num_qs: 2
num_min_qs: 2
utd_ratio: 1
batch_size: 128
learning_rate: 1e-3
tau: 0.01
init_temperature: 0.1

eval_every: 10_000
eval_episodes: 10
log_every: 5000
checkpoint_every: 20_000
threads: 1
