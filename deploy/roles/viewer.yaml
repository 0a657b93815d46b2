# Sees every unit, and whether the agent runs.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: holdfast-viewer
  namespace: holdfast-system
rules:
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [holdfast], verbs: [get]}
