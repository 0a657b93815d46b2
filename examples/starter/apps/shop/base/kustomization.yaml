resources:
- deployment.yaml
images:
- {name: registry.k8s.io/pause, newTag: "3.9"}
