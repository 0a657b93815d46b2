apiVersion: apps/v1
kind: Deployment
metadata:
  name: holdfast
  namespace: holdfast-system
spec:
  replicas: 2
  template:
    spec:
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/instance: holdfast
