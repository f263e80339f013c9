# The simulated arm with and without its operator: 6 runs.
sweep:
  - preset: [fetch-operator]
    env_kwargs.operator: [true, false]
    seed: [11, 12, 13]
