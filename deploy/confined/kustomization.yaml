# An agent without cluster-wide rights. Its namespace must exist. An overlay sets
# HOLDFAST_WATCH_NAMESPACES, and adds a copy of grant.yaml for each of them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../agent
- rbac.yaml
