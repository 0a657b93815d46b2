# Sees and steers only the units named here. Put yours in place of shop, or have the agent keep such Roles, by teams in holdfast.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: holdfast-team-shop
  namespace: holdfast-system
rules:
- {apiGroups: [""], resources: [configmaps], resourceNames: [holdfast.shop], verbs: [get, patch, approve, promote]}
# With this, wait knows of commits that change none of the team's units. It shows the message of the worst unit of all.
- {apiGroups: [""], resources: [configmaps], resourceNames: [holdfast], verbs: [get]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [holdfast], verbs: [get]}
