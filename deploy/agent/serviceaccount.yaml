apiVersion: v1
kind: ServiceAccount
metadata:
  name: holdfast
  namespace: holdfast-system
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: holdfast
