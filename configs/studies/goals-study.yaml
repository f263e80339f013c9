# OMEGA against plain HER in the small maze, and HER on Fetch's reach: 9 runs.
sweep:
  - preset: [omega-smallmaze]
    method: [omega, her]
    seed: [31, 32, 33]
  - preset: [her-fetch-reach]
    seed: [0, 1, 2]
