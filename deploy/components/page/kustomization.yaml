# The shared page. An overlay sets its image and its login: see docs/guides/page.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
- ../policy
resources:
- page.yaml
