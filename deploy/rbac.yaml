# The agent applies whatever git declares, RBAC included.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: holdfast-system.holdfast
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: holdfast
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
- {kind: ServiceAccount, name: holdfast, namespace: holdfast-system}
