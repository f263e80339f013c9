# The runs of checksums.py: every built-in method, and each variant that has code of its own.
# A run is just long enough for all of its models to be updated. The tasks are the tests' toys.
shared:
  - &run {threads: 1, max_steps: 120, eval_every: 60, eval_episodes: 2, log_every: 60,
          checkpoint_every: 60}
  - &corridor {<<: *run, env: "toys:Corridor", prior: random, prior_steps: 400}
  - &sac {<<: *corridor, start_training: 40, hidden_dims: [8], batch_size: 16, utd_ratio: 2}
  - &explore {<<: *sac, labeler_start: 50, rnd_features: 4, num_qs: 2, num_min_qs: 1}
  - &nodes {labelers: nodes, prior_window: 256, relabel_ratio: 8, max_label_lag: 16}
  - &labels {prior_labels: flags, prior_success_rewards: [-1, 0]}
  - &counts {<<: *sac, method: supe_counts, skill_horizon: 2, max_episode_steps: 20}
  - &reach {<<: *run, env: "toys:Reach"}
  - &goals {<<: *reach, layers: [8], batch_size: 16, warm_up: 40, initial_explore: 40,
            future_warm_up: 80, target_network_update_freq: 2}
  - &mega {<<: *goals, kde_samples: 20, num_sampled_ags: 5}
  - &random {prior: random, prior_steps: 400}
  - &rollouts {<<: *run, env: "toys:Corridor", policy_hidden_dim: 8}
  - &demonstrations {prior: scripted, prior_steps: 100, traj_batch_size: 16}
  - &ppo {<<: *rollouts, num_processes: 2, num_steps: 20, num_epochs: 2, num_mini_batch: 2}
  - &gail_sac {<<: [*demonstrations, *sac], num_qs: 2, num_min_qs: 1, gail_disc_hidden_dim: 8}
  - &skills {<<: *reach, max_episode_steps: 10, prior: scripted, prior_steps: 200, hidden_dims: [8],
             batch_size: 16, n_seed_steps: 20, workers: 1, update_epoch: 2}

cases:
  explore: {<<: *explore, use_rnd_online: true, best_rows: 2, reset_rm_every: 90}
  explore_nodes: {<<: [*nodes, *explore], method: explore}
  explore_labels: {<<: [*labels, *explore], method: explore}
  explore_successes: {<<: *explore, method: explore, prior: scripted, prior_successes: [0],
                      prior_success_rewards: [-1, 0], best_rows: 2, standardize_observations: true}
  explore_pixels: {<<: *explore, method: explore, env: "toys:Studio", pixels: true, frame_stack: 2,
                   depth_keys: [depth], encoder_channels: [4], encoder_features: 8, crop_padding: 1,
                   use_icvf: true, icvf_steps: 4, utd_ratio: 1}
  explore_bco: *explore
  naive: *explore
  naive_bc: *explore
  min_reward: {<<: *explore, min_reward: -1}
  oracle: *explore
  online: *explore
  online_rnd: *explore
  jsrl: {<<: *explore, bc_pretrain_steps: 4}

  supe: &supe {<<: *explore, skill_horizon: 2, skill_dim: 2, vae_hidden_dims: [8], vae_steps: 4,
               vae_batch_size: 16}
  supe_nodes: {<<: [*nodes, *supe], method: supe}
  supe_counts: *counts
  supe_counts_learned: {<<: *counts, env: "toys:Centipede", skills: learned, vae_steps: 4}
  scout: {<<: *corridor, prior: scripted, hidden_dims: [8], clone_steps: 4, open_loop_steps: 2}
  clone: {<<: *corridor, prior: scripted, hidden_dims: [8], open_loop_steps: 2}
  planner: {<<: *corridor, hidden_dims: [8], clone_steps: 4}

  sac: *sac
  sunrise: {<<: *sac, inference_type: 1}
  sunrise_explore: {<<: *sac, labeler_start: 50, rnd_features: 4}
  sunrise_explore_labels: {<<: [*labels, *sac], method: sunrise_explore, labeler_start: 50}

  her: *goals
  her_td3: {<<: *goals, method: her, alg: td3, reward_module: intrinsic}
  her_dqn: {<<: *goals, method: her, alg: dqn, env: "toys:Grid"}
  her_prior: {<<: [*random, *goals], alg: sac}
  mega: *mega
  mega_rnd: {<<: *goals, method: mega, ag_curiosity: minrnd, num_sampled_ags: 5}
  mega_prior: {<<: [*random, *mega]}
  omega: *mega
  omega_prior: {<<: [*random, *mega]}

  bc: {<<: [*demonstrations, *rollouts], max_steps: 4, bc_num_mini_batches: 2, bc_state_norm: true}
  bco: {<<: [*demonstrations, *rollouts], bco_expl_steps: 60, bco_alpha_size: 60}
  ppo: *ppo
  ppo_recurrent: {<<: *ppo, method: ppo, env: "toys:Cue", recurrent_policy: true}
  gail: {<<: [*demonstrations, *ppo]}
  gaifo: {<<: [*demonstrations, *ppo]}
  gail_sac: *gail_sac
  gaifo_sac: *gail_sac

  ddpg_her: *skills
  ddpgbc: *skills
  dex: *skills
  dex_scaled: &scaled {<<: *sac, method: dex_scaled, env: "toys:ReachWithFourMotors",
                       max_episode_steps: 10, prior: scripted}
  dex_scaled_random: {<<: *scaled, prior: random}
  viskill: {<<: *skills, env: chain/latch, max_episode_steps: null, prior_steps: 250,
            skill_steps: 100, max_steps: 225, sc_update_epoch: 2, policy_delay: 2}
