# Also steers. Whoever may pin a unit can deploy any commit of its repository, unless it has pins: merged.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: holdfast-operator
  namespace: holdfast-system
rules:
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, patch, approve, promote]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [holdfast], verbs: [get]}
