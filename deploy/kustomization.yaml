# A base to build on. An overlay sets the image and the repository: see docs/running.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: holdfast-system
resources:
- namespace.yaml
- rbac.yaml
- deployment.yaml
