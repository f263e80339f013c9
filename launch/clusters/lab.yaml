# Three machines that ssh reaches.
command: ~/acme_explore/.venv/bin/acme-explore
hosts:
  gpu-box: {nodes: [reverb, learner], device: gpu}
  cpu-1: {actors: 8}
  cpu-2: {nodes: [labelers, evaluator], actors: 4}
