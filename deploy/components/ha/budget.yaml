apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: holdfast
  namespace: holdfast-system
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: holdfast
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: holdfast
      app.kubernetes.io/instance: holdfast
