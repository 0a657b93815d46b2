# Sees and steers only the units named here. Copy it for each team, and put their units in place of shop.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: holdfast-team-shop
  namespace: holdfast-system
rules:
- {apiGroups: [""], resources: [configmaps], resourceNames: [holdfast.shop], verbs: [get, patch]}
# With this, wait knows of commits that change none of the team's units. It shows the message of the worst unit of all.
- {apiGroups: [""], resources: [configmaps], resourceNames: [holdfast], verbs: [get]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [holdfast], verbs: [get]}
