# Scout without each of its parts, on Meta-World's pick-place, the cube or the human door: 60 runs.
# It needs what auto-metaworld and auto-files do, and launch/experiments on PYTHONPATH. Those and scout-study have the runs with all parts.
sweep:
  - &pick
    preset: [../metaworld.yaml]
    env_kwargs.task: [pick-place]
    prior: [pick-place.npz]
    method: ["ablations:no_agreement", "ablations:no_reward_model", "ablations:no_patience"]
    max_steps: [10_000]
    eval_every: [5000]
    seed: [96, 97, 98, 99, 100]
  - {<<: *pick, method: [scout], differences: [0]}
  - {<<: *pick, method: [scout], edit_bound: [0]}
  - {<<: *pick, method: [scout], prediction_weight: [0]}
  - {<<: *pick, method: [scout], input_penalty: [0]}
  - {<<: *pick, method: [scout], input_noise: [0]}
  - preset: [auto-cube]
    method: ["ablations:no_goals"]
    max_steps: [10_000]
    eval_every: [10_000]
    seed: [91, 92, 93, 94, 95]
  - preset: [door-cpu]
    method: ["ablations:no_joint_noise", "ablations:no_deviation", "ablations:no_fading"]
    prior: [dapg/door-v0_demos.pickle]
    max_steps: [60_000]
    seed: [111, 112, 113, 114, 115]
