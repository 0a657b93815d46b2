# Makes approve and promote rights of their own, and requested-by true: see docs/guides/page.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- policy.yaml
