apiVersion: v1
kind: Service
metadata:
  name: holdfast-metrics
  namespace: holdfast-system
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: holdfast
spec:
  selector:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: holdfast
  ports:
  - {name: metrics, port: 8080, targetPort: http}
