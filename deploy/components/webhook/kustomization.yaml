# Push webhooks. They need the Secret holdfast-webhook, with the key token.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- service.yaml
patches:
- path: listen.yaml
