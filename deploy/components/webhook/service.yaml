apiVersion: v1
kind: Service
metadata:
  name: holdfast-webhook
  namespace: holdfast-system
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: holdfast
spec:
  selector:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: holdfast
  ports:
  - {name: webhook, port: 80, targetPort: webhook}
