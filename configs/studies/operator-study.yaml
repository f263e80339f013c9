# The simulated arm with and without its operator: 6 runs.
sweep:
  - preset: [fetch-operator]
    env_kwargs.operator: [true, false]
    seed: [11, 12, 13]
expect:
  - runs: &helped {env_kwargs.operator: true}
    against: {env_kwargs.operator: false}
    figure: held_step
    clearly: below
  - {runs: *helped, figure: "episode.intervention_share@16001:", at_most: 0.05}
