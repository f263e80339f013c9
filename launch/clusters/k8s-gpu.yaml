# Kubernetes: a GPU learner and a pod of actors.
image: registry.example.com/acme-explore:cuda
volume_claim: runs
hosts:
  learner: {nodes: [reverb, learner, labelers], device: gpu, labeler_device: gpu, memory_gb: 16}
  actors: {nodes: [evaluator], actors: 8, memory_gb: 8}
