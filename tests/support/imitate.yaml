env: toys:Corridor
method: gail
prior: scripted
prior_steps: 300

max_steps: 2048
policy_hidden_dim: 16
traj_batch_size: 32
lr: 1e-2
num_processes: 4
num_steps: 32
disc_lr: 1e-2
by_method:
  bc: {max_steps: 6, bc_num_mini_batches: 50, eval_every: 3, log_every: 1, checkpoint_every: 2}
  bco: {max_steps: 400, bco_expl_steps: 200, bco_alpha_size: 100, bco_inv_epochs: 20,
        bco_inv_lr: 1e-2, bc_pre_num_epochs: 10}
  gail_sac: &sac {max_steps: 600, start_training: 200, hidden_dims: [16], num_qs: 2, utd_ratio: 2,
                  batch_size: 32, learning_rate: 3e-3, tau: 0.05, discount: 0.9,
                  init_temperature: 0.1}
  gaifo_sac: *sac

eval_every: 1024
eval_episodes: 20
log_every: 100
checkpoint_every: 200
threads: 1
