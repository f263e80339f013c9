# SUNRISE on the cheetah, without its weighted backup, without UCB, and against SAC: 12 runs.
sweep:
  - &whole
    preset: [sunrise-cheetah-cpu]
    seed: [11, 12, 13]
  - {<<: *whole, temperature: [0.0]}
  - {<<: *whole, inference_type: [0.0]}
  - {<<: *whole, method: [sac]}
