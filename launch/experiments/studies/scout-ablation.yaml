# Scout without each of its parts, on Meta-World's pick-place, and without its goals on the cube: 55 runs.
# It needs what auto-metaworld does, and launch/experiments on PYTHONPATH.
sweep:
  - &whole
    preset: [../metaworld.yaml]
    env_kwargs.task: [pick-place]
    prior: [pick-place.npz]
    method: [scout]
    max_steps: [10_000]
    eval_every: [5000]
    seed: [96, 97, 98, 99, 100]
  - {<<: *whole, method: ["ablations:no_agreement", "ablations:no_reward_model", "ablations:no_patience"]}
  - {<<: *whole, differences: [0]}
  - {<<: *whole, edit_bound: [0]}
  - {<<: *whole, prediction_weight: [0]}
  - {<<: *whole, input_penalty: [0]}
  - {<<: *whole, input_noise: [0]}
  - {<<: *whole, open_loop_steps: [1]}
  - preset: [auto-cube]  # scout-study has these runs with the goals.
    method: ["ablations:no_goals"]
    max_steps: [10_000]
    eval_every: [10_000]
    seed: [91, 92, 93, 94, 95]
