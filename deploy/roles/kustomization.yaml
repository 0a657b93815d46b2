# Roles for people, to be bound to your own groups: see docs/reference/command-line.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- viewer.yaml
- operator.yaml
