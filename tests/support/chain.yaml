env: chain/latch
method: viskill
prior: scripted
prior_steps: 500

max_steps: 6000
skill_steps: 3000
workers: 1
hidden_dims: [32, 32]
batch_size: 64
update_epoch: 20
actor_lr: 3e-3
critic_lr: 3e-3
sc_agent: sac
sc_actor_lr: 3e-3
sc_critic_lr: 3e-3

eval_every: 3000
eval_episodes: 20
log_every: 100
checkpoint_every: 1000
threads: 1
