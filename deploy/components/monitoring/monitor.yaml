apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: holdfast
  namespace: holdfast-system
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: holdfast
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: holdfast
      app.kubernetes.io/instance: holdfast
  endpoints:
  - port: metrics
