# GKE: one learner over a TPU slice of two hosts. Add learner_devices=4 labelers=learner.
image: registry.example.com/acme-explore:tpu
volume_claim: runs
trusted_network: true  # JAX's ports need no key. The run's NetworkPolicy must be enforced.
hosts:
  learner-0: &tpu
    nodes: [learner]
    device: tpu
    node_selector:
      cloud.google.com/gke-tpu-accelerator: tpu-v5p-slice
      cloud.google.com/gke-tpu-topology: 2x2x2
  learner-1: *tpu
  actors: {nodes: [evaluator], actors: 8, memory_gb: 8}
