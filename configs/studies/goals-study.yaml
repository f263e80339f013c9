# OMEGA against plain HER in the small maze, and HER on Fetch's reach: 9 runs.
sweep:
  - preset: [omega-smallmaze]
    method: [omega, her]
    seed: [31, 32, 33]
  - preset: [her-fetch-reach]
    seed: [0, 1, 2]
expect:
  - {runs: {method: omega}, figure: held_step, at_most: 150_000}  # Missed today, in one seed.
  - {runs: {method: omega}, figure: coverage, at_least: 1}
  - runs: {method: omega}
    against: {preset: omega-smallmaze, method: her}
    figure: final_success
    clearly: above
  - {runs: {preset: her-fetch-reach}, figure: final_success, at_least: 0.9}
