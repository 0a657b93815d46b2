apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: holdfast-system.holdfast
  namespace: watched-namespace
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: holdfast
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
subjects:
- {kind: ServiceAccount, name: holdfast, namespace: holdfast-system}
