# What the agent needs for its records, store and Lease.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: holdfast
  namespace: holdfast-system
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: holdfast
rules:
- {apiGroups: [""], resources: [configmaps, secrets], verbs: [get, list, watch, create, update, patch, delete]}
# The policy asks for report. To keep the teams' Roles, it must have the rights that those give.
- {apiGroups: [""], resources: [configmaps], verbs: [report, approve, promote]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [list, create, update, delete]}
- {apiGroups: [""], resources: [events], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
- {apiGroups: [apps], resources: [deployments], verbs: [get, list]}
- {apiGroups: [apps], resources: [deployments/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: holdfast
  namespace: holdfast-system
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: holdfast
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: holdfast}
subjects:
- {kind: ServiceAccount, name: holdfast, namespace: holdfast-system}
