# Learning from pixels, with and without ICVF: 6 runs.
sweep:
  - preset: [pixelmaze]
    use_icvf: [true, false]
    seed: [0, 1, 2]
